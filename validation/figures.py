#!/usr/bin/env -S python3 -B
"""Prints the tables of docs/accuracy/collectives.md. Usage: figures.py [path of collsim]. Every fit starts from configs/nominal/."""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from rivals import LINES, carried_on

ROOT = Path(__file__).resolve().parent.parent
COLLSIM = sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/collsim"
SCRATCH = tempfile.TemporaryDirectory()
FITTED, TABLE = Path(SCRATCH.name, "fitted.toml"), Path(SCRATCH.name, "rows.csv")
# A fit inherits from the other bundled systems of its generation, never from its own.
GENERATIONS = [
    ("abci-v100", "v100x4"),
    ("a100x8-superbench", "abci-a100", "polaris-a100", "sophia-a100"),
    ("alps-gh200", "gcp-a3mega-h100", "h100-cluster", "h100x8", "kestrel-h100"),
    ("b200-cluster", "gb200-nvl72"),
]


def collsim(*words) -> dict:
    return json.loads(subprocess.run([COLLSIM, *words, "--format", "json"], check=True, stdout=subprocess.PIPE).stdout)


def calibrate(name: str, table: Path, hold_out: str, *options: str) -> dict:
    start = ROOT / f"configs/nominal/{name}.toml"
    return collsim("calibrate", "--system", start, table, "--hold-out", hold_out, "--out", FITTED, *options)


def read(*tables: str) -> list[dict]:
    rows = []
    for table in tables:
        with next(ROOT.glob(f"validation/*/{table}.csv")).open() as source:
            rows += [row | {key: int(row[key]) for key in ("nodes", "size_bytes")} for row in csv.DictReader(source)]
    return rows


def validate(rows: list[dict]) -> list[dict]:
    judged = collsim("validate", "--system", FITTED, written(rows))["rows"]
    if len(judged) != len(rows):
        sys.exit(f"only {len(judged)} of {len(rows)} rows were predicted")
    return judged


def written(rows: list[dict]) -> Path:
    with TABLE.open("w") as table:
        writer = csv.DictWriter(table, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return TABLE


def pool_for(name: str, without: tuple[str, ...]) -> str:
    generation = next((names for names in GENERATIONS if name in names), ())
    return ",".join(other for other in generation if other not in (name, *without)) or "none"


def predict(name: str, seen: list[dict], unseen: list[dict], *options: str, without: tuple[str, ...] = ()) -> list[dict]:
    """The unseen rows, each with its prediction and those of the simple rivals."""
    calibrate(name, written(seen), "sizes", "--pool", pool_for(name, without), *options)
    fitted = validate(seen)
    return [row | carried_on(row, fitted) for row in validate(unseen)]


def errors(rows: list[dict], column: str = "predicted_us", digits: int = 1) -> str:
    sizes = [abs(100 * (row[column] / row["time_us"] - 1)) for row in rows if row[column] is not None]
    figures = (statistics.mean(sizes), statistics.median(sizes), max(sizes)) if sizes else ()
    return " / ".join(f"{figure:.{digits if figure < 100 else 0}f}" for figure in figures) or "–"


def line(*cells) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells) -> None:
    print()
    line(*cells)
    line(*["---"] * len(cells))


def packages() -> None:
    table = ROOT / "validation/sip6/sip_allreduce_latency.csv"
    header("rows", "the fit saw", "error")
    line("all 36", "the same rows", errors(collsim("validate", "--system", "sip6")["rows"], digits=2))
    off = ["cube.bandwidth=16 GB/s", "cube.latency=197 ns", "sip.bandwidth=102 GB/s", "sip.latency=107 ns"]
    rows = calibrate("sip6", table, "largest", *(f"--set={setting}" for setting in off))["held_out_rows"]
    line("sizes from 8 KiB", "sizes to 4 KiB, from link values three times off", errors(rows, digits=2))
    rows = calibrate("sip6", table, "topology")["held_out_rows"]
    for topology in ("ring", "mesh", "torus"):
        line(f"the {topology}", "the other two", errors([row for row in rows if row["topology"] == topology], digits=2))


def fugaku() -> None:
    header("torus", "the fit saw", "rows", "collsim", "bus bandwidth carried on", "interval held", "factor")
    small = collsim("validate", "--system", "fugaku-tofu")["rows"]
    folded = collsim("validate", "--system", "fugaku-tofu", ROOT / "validation/unbundled/fugaku-tofu-folded.csv")["rows"]
    line("2x2x2 and 4x4x4", "the same rows", len(small), errors(small), "–", *intervals(small))
    cube = [row for row in read("fugaku-tofu") if row["nodes"] == 8]
    rows = predict("fugaku-tofu", cube, [row for row in read("fugaku-tofu") if row not in cube])
    line("4x4x4", "2x2x2", len(rows), errors(rows), rival(rows), *intervals(rows))
    for shape in ("64x64", "32x256"):
        rows = [row | carried_on(row, small) for row in folded if row["topology"].startswith(shape)]
        line(shape, "2x2x2 and 4x4x4", len(rows), errors(rows), rival(rows), *intervals(rows))


def rival(rows: list[dict]) -> str:
    return errors(rows, min(LINES, key=lambda column: statistics.mean(abs(row[column] / row["time_us"] - 1) for row in rows)))


def intervals(rows: list[dict]) -> tuple[str, str]:
    held = statistics.mean(row["predicted_low_us"] <= row["time_us"] <= row["predicted_high_us"] for row in rows)
    return f"{held:.0%}", f"{statistics.median((row['predicted_high_us'] / row['predicted_low_us']) ** 0.5 for row in rows):.2f}"


def beyond_the_data() -> None:
    header("machine", "fitted to", "predicts", "rows", "collsim", "bus bandwidth carried on", "interval held", "factor")
    everything = []

    def show(machine: str, fitted_to: str, predicts: str, rows: list[dict]) -> None:
        everything.extend(rows)
        line(machine, fitted_to, predicts, len(rows), errors(rows), rival(rows), *intervals(rows))

    def more_nodes(name: str, rows: list[dict], most: int, is_judged, *options: str) -> list[dict]:
        unseen = [row for row in rows if row["nodes"] > most and is_judged(row)]
        return predict(name, [row for row in rows if row["nodes"] <= most], unseen, *options)

    together, version = read("together-b200-slinky"), "--set=nccl.version=2.28.9"
    rows = more_nodes("b200-cluster", together, 2, lambda row: row["algorithm"] in ("ring", "tree"), version)
    show("Together B200", "1 and 2 nodes", "rings and trees on 4 to 64", rows)
    show("", "up to 4 nodes", "everything on 8 to 64", more_nodes("b200-cluster", together, 4, bool, version))

    rows = more_nodes("gb200-nvl72", read("aic-gb200", "coreweave-gb200"), 1, lambda row: row["nodes"] == 18)
    show("CoreWeave GB200", "another machine's tray", "a rack", rows)
    show("", "a rack", "two racks", more_nodes("gb200-nvl72", read("coreweave-gb200"), 18, bool, "--set=nccl.version=2.26.2"))
    oci, version = read("oci-gb300"), "--set=nccl.version=2.28.7"
    show("OCI GB300", "a tray", "2 and 16 trays", more_nodes("gb200-nvl72", oci, 1, lambda row: row["nodes"] <= 16, version))
    rows = more_nodes("gb200-nvl72", oci, 16, bool, version)
    for collective in ("all_reduce", "all_to_all"):
        show("", "up to a rack", f"{collective} on two racks", [row for row in rows if row["collective"] == collective])

    for name, most in [("abci-v100", 4), ("abci-a100", 2), ("alps-gh200", 16), ("polaris-a100", 8)]:
        rows = more_nodes(name, read(name), most, lambda row: row["collective"] == "all_reduce")
        show(f"`{name}`", f"up to {most} nodes", "all_reduce on " + ", ".join(map(str, sorted({row["nodes"] for row in rows}))), rows)

    for gpu, name in [("h100", "h100x8"), ("b200", "b200-cluster"), ("gb200", "gb200-nvl72")]:
        table = read(f"aic-{gpu}")
        seen = [row for row in table if row["collective"] == "all_reduce"]
        rows = predict(name, seen, [row for row in table if row not in seen])
        show(f"one {gpu.upper()} node", "all_reduce", "the other collectives", rows)
    rows = predict("h100-cluster", read("h100-cluster"), read("aic-h100"), without=("h100x8",))
    show("`h100-cluster`", "32 MiB and more", "another H100 node, from 512 B", rows)
    line("all of these", "", "", len(everything), "", "", *intervals(everything))


def every_other_size() -> None:
    header("system", "collective", "rows", "collsim", "a straight line", "NCCL's tuner formula")
    for table in sorted(ROOT.glob("validation/*/*.csv")):
        if table.stem != table.parent.name or table.stem == "fugaku-tofu":
            continue
        seen, unseen = ([row for row in read(table.stem) if row["size_bytes"].bit_length() % 2 == odd] for odd in (1, 0))
        rows = predict(table.stem, seen, unseen)
        groups = {name: [row for row in rows if row["collective"] == name] for name in sorted({row["collective"] for row in rows})}
        groups = {"all_reduce": groups.pop("all_reduce")} | groups
        for index, (name, rows) in enumerate(groups.items()):
            line("" if index else f"`{table.stem}`", name, len(rows), errors(rows), rival(rows), errors(rows, "nccl_formula_us"))
        for file in ("collectives", "channels", "methodology"):
            if (other := table.with_name(f"{table.stem}-{file}.csv")).exists():
                rows = collsim("validate", "--system", FITTED, other)["rows"]
                line("", f"its {file} file, whole", len(rows), errors(rows), "–", errors(rows, "nccl_formula_us"))


if __name__ == "__main__":
    beyond_the_data()
    every_other_size()
    packages()
    fugaku()
