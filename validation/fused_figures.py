#!/usr/bin/env -S python3 -B
"""Prints the table of errors in docs/accuracy/collectives.md.

Usage: fused_figures.py [path of collsim]
"""

import math
import statistics

from program import FITTED, ROOT, Row, collsim, written

# A table, its system, the most ranks that the fit sees, and the fewest tokens of a row that is judged.
SPLITS = [
    ("h100/deepep-h100", "h100-cluster", 16, 64),
    ("gb200/trtllm-gb200", "gb200-nvl72", 8, 0),
    ("h100/all-reduce-h100-vllm", "h100x8", 4, 0),
    ("all-reduce-h100-trtllm", "h100x8", 4, 0),
    ("a100/all-reduce-a100-vllm", "a100x8-superbench", 4, 0),
]


def narrowest(row: Row) -> float:
    """The bytes that one GPU sends over its slowest link."""
    ranks, size = row["ranks"], float(row["size_bytes"])
    if row["collective"] == "all_reduce":
        return float(size * (ranks - 1) * (1 if size * ranks < 2**21 else 2 / ranks))
    parts = ranks if row["gate"] == "round_robin" else row["nodes"]
    copies = row["top_k"] if row["algorithm"] == "expert-direct" else min(row["top_k"], parts)
    return float(size * copies * (1 - 1 / parts))


def formula(seen: list[Row], row: Row) -> float:
    """A latency plus those bytes over a rate, fitted by least relative squares to the largest like job."""
    alike = [it for it in seen if all(it.get(key) == row.get(key) for key in ("collective", "algorithm"))]
    alike = [it for it in alike if it["ranks"] == max(other["ranks"] for other in alike)]
    ones, sizes = [1 / it["time_us"] for it in alike], [narrowest(it) / it["time_us"] for it in alike]
    pairs = ((ones, ones), (ones, sizes), (sizes, sizes))
    aa, ab, bb = (math.fsum(a * b for a, b in zip(*pair, strict=True)) for pair in pairs)
    latency, slope = bb * sum(ones) - ab * sum(sizes), aa * sum(sizes) - ab * sum(ones)
    return float((latency + slope * narrowest(row)) / (aa * bb - ab * ab))


def main() -> None:
    print("| table | fitted to | unseen rows | collsim | worst | formula | held |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for table, system, most, fewest in SPLITS:
        rows = collsim("import", ROOT / f"validation/fused/{table}.csv")
        seen = [row for row in rows if row["ranks"] <= most]
        unseen = [row for row in rows if row["ranks"] > most and row.get("tokens", 0) >= fewest]
        collsim("calibrate", "--system", system, written(seen), "--hold-out", "none", "--out", FITTED)
        judged = collsim("validate", "--system", FITTED, written(unseen))["rows"]
        errors = [abs(row["error_pct"]) for row in judged]
        rival = statistics.fmean(100 * abs(formula(seen, row) / row["time_us"] - 1) for row in unseen)
        held = statistics.fmean(it["predicted_low_us"] <= it["time_us"] <= it["predicted_high_us"] for it in judged)
        cells = (f"{statistics.fmean(errors):.1f}", f"{max(errors):.0f}", f"{rival:.1f}", f"{held:.0%}")
        print("|", table.split("/")[-1], f"| up to {most} GPUs |", len(unseen), "|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
