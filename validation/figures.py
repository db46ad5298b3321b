#!/usr/bin/env python3
"""Prints the tables of docs/validation.md. Usage: figures.py [path of collsim]. Every fit starts from configs/nominal/."""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLLSIM = sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/collsim"
SCRATCH = tempfile.TemporaryDirectory()
FITTED, SEEN = Path(SCRATCH.name, "fitted.toml"), Path(SCRATCH.name, "seen.csv")


def collsim(*words) -> dict:
    return json.loads(subprocess.run([COLLSIM, *words, "--format", "json"], check=True, stdout=subprocess.PIPE).stdout)


def calibrate(name: str, table: Path, hold_out: str, *options: str) -> dict:
    start = ROOT / f"configs/nominal/{name}.toml"
    return collsim("calibrate", "--system", start, table, "--hold-out", hold_out, "--out", FITTED, *options)


def unseen_rows(name: str, table: Path, is_seen, hold_out: str = "none", *options: str) -> list[dict]:
    with table.open() as source, SEEN.open("w") as part:
        rows = csv.DictReader(source)
        writer = csv.DictWriter(part, rows.fieldnames)
        writer.writeheader()
        writer.writerows(filter(is_seen, rows))
    calibrate(name, SEEN, hold_out, *options)
    return [row for row in collsim("validate", "--system", FITTED, table)["rows"] if not is_seen(row)]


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


def every_other_size() -> None:
    header("system", "collective", "rows", "collsim", "NCCL's tuner formula")
    for table in sorted(ROOT.glob("validation/*/*.csv")):
        if table.stem != table.parent.name:
            continue
        rows = unseen_rows(table.stem, table, lambda row: int(row["size_bytes"]).bit_length() % 2 == 1)
        groups = {name: [row for row in rows if row["collective"] == name] for name in sorted({row["collective"] for row in rows})}
        groups = {"all_reduce": groups.pop("all_reduce")} | groups
        for file in ("collectives", "channels", "methodology"):
            if (other := table.with_name(f"{table.stem}-{file}.csv")).exists():
                groups[f"its {file} file, whole"] = collsim("validate", "--system", FITTED, other)["rows"]
        for index, (name, rows) in enumerate(groups.items()):
            line("" if index else f"`{table.stem}`", name, len(rows), errors(rows), errors(rows, "nccl_formula_us"))


def scaling_out() -> None:
    header("system", "fitted to", "predicts", "rows", "collsim", "NCCL's tuner formula", "interval", "it held on")
    plain_tuner = "--set=nccl.tuner="
    splits = [("abci-v100", 4), ("abci-v100", 4, plain_tuner), ("abci-a100", 2), ("alps-gh200", 16), ("polaris-a100", 8)]
    for name, most, *options in splits:
        rows = unseen_rows(name, ROOT / f"validation/{name}/{name}.csv", lambda row: int(row["nodes"]) <= most, "sizes", *options)
        rows = [row for row in rows if row["collective"] == "all_reduce"]
        factor = tomllib.loads(FITTED.read_text())["calibration"]["interval_factor"]
        held = sum(1 / factor <= row["time_us"] / row["predicted_us"] <= factor for row in rows) / len(rows)
        nodes = ", ".join(map(str, sorted({row["nodes"] for row in rows})))
        label = f"`{name}`" + (", tuner unchanged" if options else "")
        line(label, f"{most} nodes", nodes, len(rows), errors(rows), errors(rows, "nccl_formula_us"), f"×/÷ {factor:.2f}", f"{held:.0%}")


if __name__ == "__main__":
    packages()
    every_other_size()
    scaling_out()
