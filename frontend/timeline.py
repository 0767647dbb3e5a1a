"""Lays out a device's holdings along time: one lane for each slot, with the gaps across them."""

import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from devices.access import Viewer
from devices.fleet.queries.devices import Device
from devices.history.queries.holdings import GAPS, HOLDINGS, Holding, ObservationGap

PERIODS = {
    "1h": timedelta(hours=1),
    "": timedelta(days=1),
    "7d": timedelta(days=7),
    "30d": timedelta(days=30),
}
MAX_HOLDINGS = 300
MAX_GAPS = 200
MAX_LANES = 32
SHORTEST = timedelta(minutes=1)
THINNEST = 0.4  # percent, so that a short holding can still be seen
TINTS = 6


@dataclass(frozen=True)
class Span:
    """`x` and `width` are percentages."""

    x: float
    width: float
    label: str
    since: datetime
    until: datetime | None
    looks: str = ""


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    lanes: list[tuple[str, list[Span]]]
    gaps: list[Span]
    cut: bool  # it leaves out older holdings, or further slots


def timeline(viewer: Viewer, device: Device, period: str) -> Timeline | None:
    """It begins with the first holding in the period. None if there was none."""
    end = timezone.now()
    earliest = end - PERIODS.get(period, PERIODS[""])
    within = {"cluster": device.cluster, "since": earliest.isoformat()}
    page = HOLDINGS.page(viewer, within | {"device": device.id}, limit=MAX_HOLDINGS)
    if not page.results:
        return None
    start = min(max(earliest, page.results[-1].since), end - SHORTEST)

    def span(of: Holding | ObservationGap, label: str, looks: str = "") -> Span:
        left, right = (
            100 * ((max(t, start) - start) / (end - start)) for t in (of.since, of.until or end)
        )
        width = max(right - left, THINNEST)
        return Span(
            round(min(left, 100 - width), 2), round(width, 2), label, of.since, of.until, looks
        )

    lanes: dict[str, list[Span]] = {slot.name: [] for slot in device.slots}
    for holding in reversed(page.results):
        lanes.setdefault(holding.slot, []).append(span(holding, _label(holding), _looks(holding)))
    nodes = {*device.nodes, *(holding.holder.node for holding in page.results)}
    params = {"cluster": device.cluster, "since": start.isoformat()}
    if len(nodes) == 1:
        params["node"] = min(nodes)
    gaps = [
        span(
            gap,
            f"The agent on {gap.node} was silent" if gap.node else "The cluster went unobserved",
        )
        for gap in GAPS.page(viewer, params, limit=MAX_GAPS).results
        if gap.node is None or gap.node in nodes
    ]
    cut = bool(page.next) or len(lanes) > MAX_LANES
    return Timeline(start, end, list(lanes.items())[:MAX_LANES], gaps, cut)


def _label(holding: Holding) -> str:
    holder = holding.holder
    if holder.pod:
        return f"{holder.namespace}/{holder.pod} on {holder.node}"
    return f"{'Another team' if holder.hidden else 'No pod; booked'} on {holder.node}"


def _looks(holding: Holding) -> str:
    holder = holding.holder
    if holder.pod:
        return f"tint-{zlib.crc32(holder.pod.encode()) % TINTS}"
    return "hidden-holder" if holder.hidden else "booked"
