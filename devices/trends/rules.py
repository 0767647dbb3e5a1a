"""The periods of trends, and histograms of waits."""

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

from devices.inventory.durations import DAY, HOUR

ANY = "any"  # the model of a waiting pod that several would suit
TEN_MINUTES = timedelta(minutes=10)
KEPT_FOR = {TEN_MINUTES: timedelta(days=2), HOUR: timedelta(days=8), DAY: timedelta(days=3653)}
GROWTH = 1.05  # of a histogram's bounds, so that a percentile is within 2.5%


class Span(NamedTuple):
    label: str
    step: timedelta
    steps: int


DEFAULT_SPAN = "week"
SPANS = {
    "day": Span("24 hours", TEN_MINUTES, 144),
    "week": Span("7 days", HOUR, 168),
    "month": Span("30 days", DAY, 30),
    "quarter": Span("3 months", DAY, 92),
    "year": Span("12 months", DAY, 366),
}


def bucket_of(seconds: float) -> str:
    """A key of a histogram, which counts waits."""
    return str(round(math.log(max(seconds, 0) + 1, GROWTH)))


def percentile(histogram: Mapping[str, int], part: float) -> int | None:
    """In seconds, by nearest rank."""
    rank = math.ceil(part * sum(histogram.values()))
    for bucket in sorted(histogram, key=int):
        if (rank := rank - histogram[bucket]) <= 0:
            return round(GROWTH ** int(bucket) - 1)
    return None
