#!/usr/bin/env -S python3 -B
"""Prints the table of "More nodes than were measured" in docs/accuracy/collectives.md.

Each machine is left out in turn: of the pool, and of what is learnt of the model's own error.
Usage: unseen_machines.py [path of collsim] [folders of the tables that this project may not copy]
"""

import csv
import math
import re
import statistics
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from program import FITTED, ROOT, SCRATCH, Row, collsim, written
from rivals import LINES, carried_on, line_in_log_nodes

FOLDERS = [*map(Path, sys.argv[2:]), *sorted((ROOT / "validation").iterdir())]

# The model's own error is learnt as the least of these factors on it under which the machines hold enough rows.
FACTORS = (0.75, 1.0, 1.25)
ENOUGH = 0.87
MOST_NODES = 256

V100 = ("abci-v100", "v100x4")
A100 = ("a100x8-superbench", "abci-a100", "polaris-a100", "sophia-a100")
H100 = ("alps-gh200", "gcp-a3mega-h100", "h100-cluster", "h100x8", "kestrel-h100")
B200 = ("b200-cluster", "gb200-nvl72")
AMD = ("mi300x8",)


@dataclass(frozen=True)
class Machine:
    table: str
    gpu: str
    generation: tuple[str, ...]
    fitted_nodes: int
    # The bundled system that has seen it, if that has another name.
    bundled: str = ""


MACHINES = (
    Machine("hf-p5-h100", "h100", H100, 4),
    Machine("h100-cluster", "h100", H100, 2),
    Machine("alps-gh200", "gh200", H100, 4),
    Machine("alps-gh200-median", "gh200", H100, 8, "alps-gh200"),
    Machine("together-b200-slinky", "b200", B200, 4, "b200-cluster"),
    Machine("xla-gb200", "gb200", B200, 4),
    Machine("oci-gb200", "gb200", B200, 2),
    Machine("oci-gb300", "gb300", B200, 2),
    Machine("polaris-a100", "a100", A100, 8),
    Machine("abci-a100", "a100", A100, 2),
    Machine("abci-v100", "v100", V100, 4),
    Machine("frontier-mi250x", "mi250x", AMD, 4),
    Machine("frontier-mi250x-osu", "mi250x", AMD, 8),
    Machine("dn-mi355x-forced", "mi355x", AMD, 2),
)


def read(table: str) -> list[Row]:
    """From every folder that has it. A row that two of them have counts once."""
    rows: list[Row] = []
    for path in (path for folder in FOLDERS if (path := folder / f"{table}.csv").exists()):
        rows += [row for row in csv.DictReader(path.read_text().splitlines()) if row not in rows]
    return rows


def validate(system: str, rows: list[Row], factor: float = 1.0) -> list[Row]:
    path = Path(SCRATCH.name, "system.toml")
    path.write_text(re.sub(r"(?<=\nmodel_error = )\S+", lambda found: str(float(found[0]) * factor), system))
    judged: list[Row] = collsim("validate", "--system", path, written(rows))["rows"]
    if len(judged) != len(rows):
        sys.exit(f"only {len(judged)} of {len(rows)} rows were predicted")
    return judged


def predict(machine: Machine, rows: list[Row]) -> dict[float, list[Row]]:
    """The rows of its larger jobs under each of the FACTORS, with the rivals' predictions."""
    seen = [row for row in rows if int(row["nodes"]) <= machine.fitted_nodes]
    unseen = [row for row in rows if machine.fitted_nodes < int(row["nodes"]) <= MOST_NODES]
    pool = ",".join(name for name in machine.generation if name not in (machine.table, machine.bundled))
    system = collsim("calibrate", written(seen), "--gpu", machine.gpu, "--pool", pool, "--out", FITTED)["system"]
    seen, judged = validate(system, seen), {factor: validate(system, unseen, factor) for factor in FACTORS}
    rivals = [carried_on(row, seen) | {"log_nodes_us": line_in_log_nodes(row, seen)} for row in judged[1.0]]
    return {factor: [row | more for row, more in zip(rows, rivals, strict=True)] for factor, rows in judged.items()}


def held(rows: list[Row]) -> float:
    return statistics.fmean(row["predicted_low_us"] <= row["time_us"] <= row["predicted_high_us"] for row in rows)


def learnt(machines: Iterable[dict[float, list[Row]]]) -> float:
    judged = list(machines)
    return next((it for it in FACTORS if statistics.fmean(held(rows[it]) for rows in judged) >= ENOUGH), FACTORS[-1])


def figures(rows: list[Row]) -> list[float]:
    def error(column: str) -> float:
        return statistics.fmean(100 * abs(row[column] / row["time_us"] - 1) for row in rows)

    signed = statistics.median(row["error_pct"] for row in rows)
    factor = statistics.median(math.sqrt(row["predicted_high_us"] / row["predicted_low_us"]) for row in rows)
    return [error("predicted_us"), min(map(error, LINES)), error("log_nodes_us"), signed, 100 * held(rows), factor]


def show(labels: Iterable[object], figures: list[float]) -> None:
    print(
        "|", " | ".join(map(str, labels)), "| {:.1f} | {:.1f} | {:.1f} | {:+.1f} | {:.0f}% | {:.2f} |".format(*figures)
    )


def main() -> None:
    judged = {machine: predict(machine, rows) for machine in MACHINES if (rows := read(machine.table))}
    print("| machine | fitted on nodes | judged on | rows | collsim | bus bandwidth | line | bias | held | factor |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
    table = []
    for machine, own in judged.items():
        rows = own[learnt(rows for other, rows in judged.items() if other != machine)]
        nodes = " to ".join(map(str, sorted({end(row["nodes"] for row in rows) for end in (min, max)})))
        table.append(figures(rows))
        show([f"`{machine.table}`", f"up to {machine.fitted_nodes}", nodes, len(rows)], table[-1])
    averages: dict[str, Callable[[Iterable[float]], float]] = {"mean": statistics.fmean, "median": statistics.median}
    for name, average in averages.items():
        show([f"**{name}**", "", "", ""], [average(column) for column in zip(*table, strict=True)])
    print(f"\nAll machines together ask for {learnt(judged.values())} times the model's error that collsim has.")


if __name__ == "__main__":
    main()
