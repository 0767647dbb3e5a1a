"""Answers that are one report and no list, as the rows of a table."""

from collections.abc import Iterator
from statistics import fmean

from controlplane.terminal.server import Json

# As in `columns.COLUMNS`.
COLUMNS = {
    "statements": "payer organisation team model gpu_hours idle_hours cost currency"
    " unpriced_gpu_hours | uncertain_hours",
    "trends": "model capacity held busy? idle? stranded out_of_service waiting"
    " median_wait p95_wait | waits",
    "map": "group nodes not_ready devices",
}
_PARTS = {"statements": "lines", "trends": "points", "map": "groups"}


def is_report(route: str, item: Json) -> bool:
    return _PARTS.get(route) in item


def rows_of(route: str, report: Json) -> Iterator[Json]:
    parts = report[_PARTS[route]]
    if route == "statements":
        for line in (*parts, report["total"] | {"payer": "total"}):
            yield line | {"currency": report["currency"]}
    elif route == "map":
        for group in parts:
            shades = " ".join(f"{name}={count:g}" for name, count in group["shades"].items())
            yield group | {"group": group["value"], "devices": shades}
    else:
        means = {name: _mean(parts, name) for name in parts[0] if name not in ("at", "partial")}
        waits = {n: f"{report[n]}s" for n in ("median_wait", "p95_wait") if report[n] is not None}
        yield report | means | waits | {"model": report["model"] or "all"}


def _mean(points: list[Json], level: str) -> float | None:
    known = [point[level] for point in points if point[level] is not None]
    return fmean(known) if known else None
