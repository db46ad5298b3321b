"""Makes a function of each command: keywords go to the library as JSON, and its result comes back as JSON."""

import importlib
import json
import os
import re
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _native
from ._errors import Error, Note

PROGRAM = [sys.executable, "-m", "collsim"]
"""How a Slurm job starts collsim."""

_OF_EVERY_CALL = [
    ("format", 'By default "json", as lists and dicts; "csv" and "table" give text'),
    ("verbose", "Give each assumption a note of its own, with its reason and how to change it"),
    ("show", "Display the result's plots in Jupyter"),
    ("progress", "Called with an activity and the share of it that is done; raising an exception cancels the call"),
]
_LISTS = ("files", "command")
_FLAG = re.compile(r"(?<![\w/.-])--([a-z][a-z-]*)(?![\w=/-])(?: ([\w.]+=[^\s`]+|'[^']*'|csv\b))?")


def command(name: str, inputs: str) -> Callable[..., Any]:
    """The function for the command `name`, whose positional arguments are the option `inputs`."""
    summary, helps = _native.help(name)
    keys = {key for key, _ in helps + _OF_EVERY_CALL}

    def in_keywords(text: str) -> str:
        """Speaks of `max_flows=` where the command line has `--max-flows`."""

        def keyword(flag: re.Match[str]) -> str:
            key = flag[1].replace("-", "_")
            value = repr(flag[2].strip("'")) if flag[2] else ""
            return f"{key}={value}" if key in keys else flag[0]

        return _FLAG.sub(keyword, text)

    def call(
        *given: object,
        format: str = "json",
        verbose: bool = False,
        show: bool = False,
        progress: Callable[[str, float], object] | None = None,
        **options: object,
    ) -> Any:
        if given and (inputs in options or (len(given) > 1 and inputs not in _LISTS)):
            raise Error(f"{inputs} is given more than once", key=inputs)
        if given:
            options[inputs] = given if len(given) > 1 else given[0]
        wishes = {"verbose": bool(verbose), "show": bool(show)}
        text, plots, notes, error = _native.call(name, _encoded(options), str(format), wishes, PROGRAM, progress)
        if show and not plots and not error:
            notes.append(f"`show=` has no effect: this result of {name} has no plot")
        for note in notes:
            warnings.warn(in_keywords(note), Note, stacklevel=2)
        if error:
            fields = json.loads(error)
            raise Error(**fields | {key: fields[key] and in_keywords(fields[key]) for key in ("text", "hint")})
        _display(plots)
        return json.loads(text or "null") if str(format).strip().lower() == "json" else text

    lines = [f"{key}: {in_keywords(text)}" for key, text in helps + _OF_EVERY_CALL]
    described = "\n".join(textwrap.fill(line, 110, subsequent_indent="    ") for line in lines)
    call.__doc__ = f"{summary}.\n\nPositional: {inputs}. Keywords:\n\n{described}"
    call.__name__ = call.__qualname__ = "import_" if name == "import" else name.replace("-", "_")
    call.__module__ = "collsim"
    return call


def _encoded(options: dict[str, object]) -> str:
    def field(key: str, value: object) -> str:
        try:
            return f"{json.dumps(key)}: {json.dumps(value, default=_plain, allow_nan=False)}"
        except (TypeError, ValueError, RecursionError) as cause:
            raise Error(f"{key}: {cause}", key=key) from None

    return "{" + ", ".join(field(key, value) for key, value in options.items()) + "}"


def _plain(value: Any) -> object:
    """What JSON can hold of a path, a data frame, a NumPy value, an open file or a collection."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytes):
        return value.decode()
    if hasattr(value, "columns") and hasattr(value, "to_csv"):
        return {"text": value.to_csv(index=any(value.index.names))}
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "read"):
        return {"text": value.read(), "name": str(getattr(value, "name", "")) or None}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a {type(value).__name__} will not do")


def _display(plots: list[str]) -> None:
    for plot in plots:
        importlib.import_module("IPython.display").display_svg(plot, raw=True)
