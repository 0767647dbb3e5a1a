"""Step charts, as SVG paths in a box of 100 by 100."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import groupby
from statistics import fmean

from django.utils import timezone

from devices.core.times import Period
from devices.inventory.durations import DAY
from devices.models.trends import LEVELS
from devices.teams.queries.usage_history import UsageSeries
from devices.trends.queries.series import Trend, TrendPoint
from frontend import wording

COLUMNS = 200
NOTES = 48  # stretches of a trend that tell their numbers under the pointer
TICKS = 5


@dataclass(frozen=True)
class UsageChart:
    resource: str
    peak: int
    top: int
    limit: int | None
    limit_y: str
    used: str
    held: str
    known_from: str  # left of this, nothing was recorded


def of_usage(series: UsageSeries, limit: int | None, period: Period) -> UsageChart:
    """Each column shows its highest value, so that a short peak survives a long period."""
    width = (period.until - period.since) / COLUMNS
    starts = [min((point.at - period.since) // width, COLUMNS - 1) for point in series.points]
    spans = [
        series.points[max(bisect_right(starts, column - 1) - 1, 0) : bisect_right(starts, column)]
        for column in range(COLUMNS)
    ]
    used = [max((point.used for point in span), default=0) for span in spans]
    held = [max((point.held for point in span), default=0) for span in spans]
    top = max(*used, limit or 0, 1)
    return UsageChart(
        resource=series.resource,
        peak=max(used),
        top=top,
        limit=limit,
        limit_y=_y(limit or 0, top),
        used=_area(used, top),
        held=_area(held, top),
        known_from=_x(starts[0], COLUMNS),
    )


@dataclass(frozen=True)
class TrendChart:
    """Its layers are drawn in their order, each over the one before."""

    trend: Trend
    top: float
    layers: list[tuple[str, str]]  # a class and a path
    notes: list[tuple[str, str, str]]  # where it starts, its width, and its text
    ticks: list[str]
    means: dict[str, float | None]
    empty: bool


def of_trend(trend: Trend) -> TrendChart:
    """Held GPUs stand on the axis, under those that wait. Unusable ones hang from capacity."""
    points = trend.points

    def stacked(*levels: str) -> list[float | None]:
        return [
            None if p.held is None else sum(getattr(p, name) or 0 for name in levels)
            for p in points
        ]

    capacity = [point.capacity for point in points]

    def below_capacity(*levels: str) -> list[float | None]:
        return [a and max(a - (b or 0), 0) for a, b in zip(capacity, stacked(*levels), strict=True)]

    top = _round_up(max(value or 0 for value in (*capacity, *stacked("held", "waiting"))))
    layers = {
        "gap": _area([top * (point.held is None) for point in points], top),
        "out-of-service": _area(capacity, top),
        "stranded": _area(below_capacity("out_of_service"), top),
        "free": _area(below_capacity("out_of_service", "stranded"), top),
        "waiting": _area(stacked("held", "waiting"), top),
        "unmeasured": _area(stacked("held"), top),
        "idle": _area(stacked("busy", "idle"), top),
        "held": _area(stacked("busy"), top),
        "capacity": _line(capacity, top),
        "partial": _area([top * point.partial for point in points], top),
    }
    daily = trend.step_seconds >= DAY.total_seconds()
    pattern = "%-d %b" if daily else "%a %H:%M"
    if len(points) > 180:  # Both ends of a year would read alike.
        pattern += " %Y" * daily
    zone = UTC if daily else timezone.get_current_timezone()

    def when(point: TrendPoint) -> str:
        return point.at.astimezone(zone).strftime(pattern)

    size, notes = -(-len(points) // NOTES), []
    for start in range(0, len(points), size):
        own = points[start : start + size]
        said = [
            f"{wording.gpus(n or 0)} {k}"
            for k, n in _means(own).items()
            if n or (k, n) == ("held", 0)
        ]
        text = f"From {when(own[0])}: {', '.join(said).replace('_', ' ') or 'not observed'}"
        notes.append((_x(start, len(points)), _x(len(own), len(points)), text))
    ticks = [when(points[(len(points) - 1) * n // (TICKS - 1)]) for n in range(TICKS)]
    empty = all(point.held is None for point in points)
    return TrendChart(trend, top, list(layers.items()), notes, ticks, _means(points), empty)


def _means(points: Sequence[TrendPoint]) -> dict[str, float | None]:
    known = {n: [v for point in points if (v := getattr(point, n)) is not None] for n in LEVELS}
    return {name: fmean(values) if values else None for name, values in known.items()}


def _round_up(value: float) -> float:
    """To an even number of two significant digits, so that half of it reads well too."""
    unit = 2 * 10 ** max(len(str(int(value))) - 2, 0)
    return max(math.ceil(value / unit), 1) * int(unit)


def _runs(values: Sequence[float | None], top: float) -> Iterator[tuple[str | None, str]]:
    """The height of each level stretch, and where it ends."""
    column = 0
    for y, run in groupby(None if value is None else _y(value, top) for value in values):
        column += len(list(run))
        yield y, _x(column, len(values))


def _area(values: Sequence[float | None], top: float) -> str:
    steps = (f"V{y or 100}H{x}" for y, x in _runs(values, top))
    return f"M0 100{''.join(steps)}V100Z"


def _line(values: Sequence[float | None], top: float) -> str:
    """It breaks at a gap."""
    steps, start, drawing = [], "0", False
    for y, x in _runs(values, top):
        if y is not None:
            steps.append(f"V{y}H{x}" if drawing else f"M{start} {y}H{x}")
        start, drawing = x, y is not None
    return "".join(steps)


def _x(column: int, columns: int) -> str:
    return f"{100 * column / columns:.4g}"


def _y(value: float, top: float) -> str:
    return f"{round(100 - 100 * value / top, 1):g}"
