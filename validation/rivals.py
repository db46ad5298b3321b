"""What a person would predict from measured curves with no simulator."""

import math
import statistics

from program import Row

KIND = ("collective", "algorithm", "protocol")
DETAILS = ("channels", "gpus_per_process", "dtype")
# The columns that `carried_on` gives.
LINES = ("line_us", "log_line_us")


def bus_factor(row: Row) -> float:
    share: float = (row["ranks"] - 1) / row["ranks"]
    return {"all_reduce": 2 * share, "broadcast": 1, "send_recv": 1}.get(row["collective"], share)


def nearest_curve(row: Row, seen: list[Row]) -> list[Row]:
    """The same collective and algorithm where there is one, on the nearest node count."""

    def distance(other: Row) -> tuple[int, ...]:
        kind, details = ([other[key] != row[key] for key in keys] for keys in (KIND, DETAILS))
        return *kind, abs(other["nodes"] - row["nodes"]), abs(other["ranks"] - row["ranks"]), *details, other["ranks"]

    nearest = min(seen, key=distance)
    return [it for it in seen if distance(it) == distance(nearest) and it["collective"] == nearest["collective"]]


def read_off(curve: list[Row], size: int) -> tuple[float, float]:
    """Between the neighbouring sizes, on linear and on logarithmic axes."""
    sizes = sorted({it["size_bytes"] for it in curve})
    times = [statistics.mean(it["time_us"] for it in curve if it["size_bytes"] == at) for at in sizes]
    right = min(max(sum(at < size for at in sizes), 1), len(sizes) - 1)
    x0, x1, y0, y1 = sizes[right - 1], sizes[right], times[right - 1], times[right]
    if size >= sizes[-1] or x0 == x1:
        return times[-1] * size / sizes[-1], times[-1] * size / sizes[-1]
    straight = max(y0 + (y1 - y0) * (size - x0) / (x1 - x0), min(y0, y1) * min(1, size / x0))
    return straight, y0 * (y1 / y0) ** (math.log(size / x0) / math.log(x1 / x0)) if size > x0 else straight


def carried_on(row: Row, seen: list[Row]) -> dict[str, float]:
    """The time at the bus bandwidth of the nearest measured curve."""
    curve = nearest_curve(row, seen)
    scale = bus_factor(row) / bus_factor(curve[0])
    return {line: time * scale for line, time in zip(LINES, read_off(curve, row["size_bytes"]), strict=True)}


def line_in_log_nodes(row: Row, seen: list[Row]) -> float:
    """By least squares, through the jobs on several nodes if those have two counts. The line is not let fall."""
    alike = [it for it in seen if all(it[key] == row[key] for key in KIND)]
    counts = sorted({it["nodes"] for it in alike})
    counts = counts[1:] if len(counts) > 2 and counts[0] == 1 else counts
    if len(counts) < 2:
        return carried_on(row, seen)[LINES[0]]
    curves = (nearest_curve(row, [it for it in alike if it["nodes"] == count]) for count in counts)
    times = [read_off(curve, row["size_bytes"])[0] for curve in curves]
    slope, start = statistics.linear_regression([math.log2(count) for count in counts], times)
    return max(start + slope * math.log2(row["nodes"]), times[-1])
