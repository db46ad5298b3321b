#!/usr/bin/env -S python3 -B
"""Prints the tables of run errors in docs/accuracy/training.md.

Usage: training_figures.py [path of collsim] [folder of further run tables]
"""

import statistics
import sys
from collections.abc import Callable
from pathlib import Path

from program import FITTED, ROOT, Row, collsim, written

Choice = Callable[[Row], bool]

FOLDERS = [ROOT / "validation/runs", *map(Path, sys.argv[2:])]


def read(table: str, gpu: str = "") -> list[Row]:
    """Empty if the table is not at hand."""
    paths = [path for folder in FOLDERS if (path := folder / f"{table}.csv").exists()]
    return [row for path in paths[:1] for row in collsim("import", path) if row["gpu"].startswith(gpu)]


def predicted(seen: list[Row], unseen: list[Row], *options: str) -> list[Row]:
    collsim("calibrate", written(seen), "--hold-out", "none", "--out", FITTED, *options)
    rows: list[Row] = collsim("validate", "--system", FITTED, written(unseen))["rows"]
    return rows


def terms(run: Row) -> list[float]:
    """For one GPU: operations in products at 16 bits, at 8 and in attention, tensor traffic, and weights."""
    hidden, tp, pp = run["hidden"], run["tp"], run["pp"]
    feed_forward = (2 + run["gated"]) * hidden * run["ffn"] * max(run["top_k"], 1)
    weights = run["layers"] * (2 * hidden**2 * (1 + run["kv_heads"] / run["heads"]) + feed_forward)
    batches = run["global_batch"] / run["dp"] / (run["micro_batch"] or 1) * (run["virtual_stages"] or 1)
    passes = 4 if run["recompute"] == "full" else 3
    work = passes * run["global_batch"] * run["seq_len"] / run["gpus"] * (1 + (pp - 1) / batches)
    products, is_fp8 = work * (weights + hidden * run["vocab"]), run["precision"] == "fp8"
    attention, traffic = (work * run["layers"] * hidden * factor for factor in (run["seq_len"], tp - 1))
    return [products * (not is_fp8), products * is_fp8, attention, traffic, batches * weights / tp / pp]


def formula(seen: list[Row], unseen: list[Row], of: Callable[[Row], list[float]]) -> float:
    """The mean error of a sum of terms, with the factors from 0 up that give the least relative squares."""
    columns = list(zip(*([term / run["step_us"] for term in of(run)] for run in seen), strict=True))
    factors, misses = [0.0] * len(columns), [1.0] * len(seen)
    for _ in range(5000):
        for index, column in enumerate(columns):
            pull = sum(a * b for a, b in zip(column, misses, strict=True)) / (sum(a * a for a in column) or 1)
            step = max(pull, -factors[index])
            factors[index] += step
            misses = [miss - step * term for miss, term in zip(misses, column, strict=True)]
    times = (sum(a * b for a, b in zip(factors, of(run), strict=True)) / run["step_us"] for run in unseen)
    return statistics.fmean(100 * abs(time - 1) for time in times)


def one_rate(run: Row) -> list[float]:
    plain, fp8, attention, *_ = terms(run)
    return [(plain + attention) * (plain > 0), (fp8 + attention) * (fp8 > 0)]


def errors(rows: list[Row]) -> str:
    sizes = [abs(row["error_pct"]) for row in rows]
    return f"{statistics.mean(sizes):.1f} / {max(sizes):.1f}"


def intervals(rows: list[Row]) -> str:
    held = statistics.fmean(row["predicted_low_us"] <= row["step_us"] <= row["predicted_high_us"] for row in rows)
    factor = statistics.median((row["predicted_high_us"] / row["predicted_low_us"]) ** 0.5 for row in rows)
    return f"{held:.0%}, {factor:.2f}"


def regret(rows: list[Row]) -> float:
    """By how much the layout with the least prediction is slower than the best, on average over the jobs."""
    jobs = [[row for row in rows if row["gpus"] == gpus] for gpus in {row["gpus"] for row in rows}]
    picks = (min(job, key=lambda row: row["predicted_us"])["step_us"] / min(r["step_us"] for r in job) for job in jobs)
    return 100 * (float(statistics.mean(picks)) - 1)


def held_out(name: str, fitted_to: str, runs: list[Row], is_seen: Choice) -> list[Row]:
    if not runs:
        return []
    seen, unseen = [run for run in runs if is_seen(run)], [run for run in runs if not is_seen(run)]
    nominal, usual = predicted(seen, unseen, "--pool", "none"), predicted(seen, unseen)
    rivals = " | ".join(f"{formula(seen, unseen, of):.1f}" for of in (one_rate, terms))
    cells = (name, fitted_to, len(unseen), errors(nominal), errors(usual), rivals, intervals(usual))
    print("|", " | ".join(map(str, cells)), "|")
    return nominal


def without(model: str) -> Choice:
    return lambda run: not run["model"].startswith(model)


def each_model(table: str) -> None:
    """`calibrate`'s own hold-out, beside one rate for each GPU and precision."""
    fit = collsim("calibrate", ROOT / f"validation/runs/{table}.csv", "--pool", "none", "--out", FITTED)
    runs, rivals = read(table), []
    for run in runs:
        alike = [it for it in runs if (it["gpu"], it["precision"]) == (run["gpu"], run["precision"])]
        others = [it for it in alike if it["hidden"] != run["hidden"]] or [it for it in alike if it is not run]
        rivals.append(formula(others, [run], one_rate))
    own = [abs(row["error_pct"]) for row in fit["held_out_rows"]]
    both = (f"median {statistics.median(it):.1f}, mean {statistics.fmean(it):.1f}" for it in (own, rivals))
    print(f"\n{table}, without {fit['hold_out']}:", "; one rate: ".join(both))


def main() -> None:
    print("| table | fitted to | unseen runs | from nominal rates | from the defaults | one rate | five terms | held |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    held_out("Mosaic, H100", "up to 16 GPUs", read("mosaic-mpt-fsdp", "h100"), lambda run: run["gpus"] <= 16)
    for model in ("llama3-8b", "llama3-70b", "gpt-175b", "grok1"):
        held_out("NeMo", f"all but `{model}`", read("dgxc-nemo-h100"), without(model))
    held_out("Selene", "up to 64 GPUs", read("selene-recompute"), lambda run: run["gpus"] <= 64)
    held_out("Megatron", "up to 512 GPUs", read("megatron-weak-a100"), lambda run: run["gpus"] <= 512)
    if rows := held_out("Aleph Alpha", "2k tokens", read("aleph-alpha-layouts"), lambda run: run["seq_len"] == 2048):
        print(f"\nAt 8k tokens the layout picked is {regret(rows):.1f}% slower than the best.")
    for name in ("megatron-bridge", "qwen3-moe-h100"):
        each_model(name)
    tables = {path.name: path for folder in FOLDERS for path in sorted(folder.glob("*.csv"))}
    print(
        "\n| table | system | runs | median | mean | held | the defaults saw them | `fits` right: finished | failed |"
    )
    print("|---|---|--:|--:|--:|--:|---|--:|--:|")
    keys = ("table", "system", "count", "median_abs_error_pct", "mean_abs_error_pct", "held_pct", "fit_saw_rows")
    for table in collsim("validate", *tables.values())["run_tables"]:
        table |= {} if table["count"] else {"median_abs_error_pct": None, "mean_abs_error_pct": None}
        table["table"] = Path(table["table"]).stem
        cells = (table[key] for key in (*keys, "fits_right_finished_pct", "fits_right_failed_pct"))
        print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell or "-") for cell in cells), "|")


if __name__ == "__main__":
    main()
