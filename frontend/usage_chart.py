"""A step chart of usage, as SVG paths in a box of 100 by 100."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from devices.teams.queries.usage_history import Period, UsageSeries

COLUMNS = 200


@dataclass(frozen=True)
class Chart:
    resource: str
    peak: int
    top: int
    limit: int | None
    limit_y: str
    used: str
    held: str
    known_from: str  # left of this, nothing was recorded


def draw(series: UsageSeries, limit: int | None, period: Period) -> Chart:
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
    return Chart(
        resource=series.resource,
        peak=max(used),
        top=top,
        limit=limit,
        limit_y=_y(limit or 0, top),
        used=_area(used, top),
        held=_area(held, top),
        known_from=_x(starts[0]),
    )


def _area(values: Sequence[int], top: int) -> str:
    steps, column = [], 0
    for value, run in groupby(values):
        column += len(list(run))
        steps.append(f"V{_y(value, top)}H{_x(column)}")
    return f"M0 100{''.join(steps)}V100Z"


def _x(column: int) -> str:
    return f"{100 * column / COLUMNS:g}"


def _y(value: int, top: int) -> str:
    return f"{100 - 100 * value / top:.4g}"
