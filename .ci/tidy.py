"""Holds the Rust source to the rules of docs/architecture.md, and lists what breaks them."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

CRATES = Path(__file__).parent.parent / "crates"
FRONT_ENDS = ("facade", "serve")
# These spell the flags of other programs.
OTHERS_FLAGS = ("nccl_tests/launch.rs", "chatter.rs", "slurm.rs")


def paths(tree: str, prefix: Module = ()) -> Iterator[tuple[str, Module]]:
    """Each name that the tree of a `use` brings in, with its path."""
    head, brace, rest = tree.partition("{")
    path, _, alias = head.partition(" as ")
    prefix += tuple(part for part in "".join(path.split()).split("::") if part not in ("", "self"))
    if not brace:
        yield alias.strip() or prefix[-1], prefix
    for branch in re.findall(r"(?:[^,{}]|\{[^{}]*\})+", rest.rpartition("}")[0]):
        if branch.strip():
            yield from paths(branch, prefix)


class Crate:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.files: dict[Module, Path] = {}
        for file in sorted((folder / "src").rglob("*.rs")):
            parts = file.relative_to(folder / "src").with_suffix("").parts
            self.files[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = file
        self.code = {module: re.sub(r"(?m)^\s*//.*", "", file.read_text()) for module, file in self.files.items()}

    def imports(self, module: Module) -> list[tuple[str, Module]]:
        trees = re.findall(r"(?m)^\s*(?:pub\S* )?use ([^;]+);", self.code[module])
        return [it for tree in trees for it in paths(tree)]

    def home(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names in `module`, unless that is another crate's."""
        first, rest = path[0], path[1:]
        inner = {"crate": (), "super": module[:-1]}.get(first, (*module, first))
        if inner in self.files:
            return self.home(inner, rest) if rest else inner
        if re.search(
            rf"\b(struct|enum|trait|type|fn|const|static|macro_rules!) {re.escape(first)}\b", self.code[module]
        ):
            return module
        imports = self.imports(module)
        globs = [
            (*source[:-1], first) for name, source in imports if name == "*" and (*module, source[0]) in self.files
        ]
        sources = [source for name, source in imports if name == first and source[0] != first] or globs
        return next((home for source in sources if (home := self.home(module, source)) is not None), None)

    def needs(self, module: Module) -> set[Module]:
        rest = re.sub(r"(?m)^\s*(pub\S* )?use [^;]+;", "", self.code[module])
        used = [path for name, path in self.imports(module) if re.search(rf"\b{re.escape(name)}\b", rest)]
        inline = [tuple(path.split("::")) for path in re.findall(r"(?<![\w:])[a-z_]\w*(?:::\w+)+", rest)]
        return {home for path in used + inline if (home := self.home(module, path)) is not None}

    def cycles(self) -> Iterator[str]:
        """A folder counts as one module beside its siblings, and its `mod.rs` as one beside its files."""
        needs: dict[Module, set[Module]] = defaultdict(set)
        for module in self.files:
            for other in self.needs(module) - {module}:
                depth = next(i for i in range(99) if module[: i + 1] != other[: i + 1]) + 1
                needs[module[:depth]].add(other[:depth])
        while True:
            try:
                return graphlib.TopologicalSorter(needs).prepare()
            except graphlib.CycleError as error:
                cycle = error.args[1][::-1]
                needs[cycle[0]].remove(cycle[1])
                yield f"{self.name}: an import cycle: " + " -> ".join("/".join(it) or "lib" for it in cycle)


def faults() -> Iterator[str]:
    types = defaultdict(list)
    for crate in map(Crate, sorted(CRATES.iterdir())):
        yield from crate.cycles()
        for module, code in crate.code.items():
            file = crate.files[module].relative_to(CRATES).as_posix()
            if crate.name in FRONT_ENDS:
                continue
            for name in re.findall(r"(?m)^pub\S* (?:struct|enum|trait) (\w+)", code):
                types[name].append(file)
            if not file.endswith(OTHERS_FLAGS):
                yield from (f"{file}: spells {flag}" for flag in re.findall(r"(?<![\w/-])--[a-z][a-z-]+", code))
    yield from (f"`{name}` has several meanings: {', '.join(files)}" for name, files in types.items() if files[1:])


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
