"""Lays out a device's holdings along time: a lane for each slot, and for its faults and service."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import NamedTuple

from django.utils import timezone

from devices.access import Viewer
from devices.findings.rules import TITLES
from devices.fleet.queries.devices import Device
from devices.fleet.queries.former import FormerDevice
from devices.health.queries.story import Story
from devices.history.queries.holdings import GAPS, HOLDINGS, Holding, ObservationGap
from devices.models import ServiceState

PERIODS = {
    "1h": timedelta(hours=1),
    "": timedelta(days=1),
    "7d": timedelta(days=7),
    "30d": timedelta(days=30),
}
MAX_HOLDINGS = 300
MAX_FORMER = 3
MAX_GAPS = 200
MAX_LANES = 32
SHORTEST = timedelta(minutes=1)
THINNEST = 0.4  # percent, so that a short holding can still be seen
TINTS = 6


class Trouble(NamedTuple):
    """A fault, or a time out of service. It may still go on."""

    since: datetime
    until: datetime | None
    label: str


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


def timeline(
    viewer: Viewer, device: Device | FormerDevice, told: Story, period: str
) -> Timeline | None:
    """It begins with the first thing in the period, and covers the device's predecessors."""
    end = timezone.now()
    earliest = end - PERIODS.get(period, PERIODS[""])
    within = {"cluster": device.cluster, "since": earliest.isoformat()}
    ids = dict.fromkeys((device.id, *(each.id for each in told.former[:MAX_FORMER])))
    pages = [HOLDINGS.page(viewer, within | {"device": pk}, limit=MAX_HOLDINGS) for pk in ids]
    holdings = sorted((each for page in pages for each in page.results), key=lambda h: h.since)
    troubles = {
        lane: recent
        for lane, own in (("faults", _faults(told)), ("service", _service(told)))
        if (recent := [each for each in own if (each.until or end) > earliest])
    }
    firsts = [each.since for each in holdings[:1]]
    firsts += [each.since for own in troubles.values() for each in own]
    if not firsts:
        return None
    start = min(max(earliest, min(firsts)), end - SHORTEST)

    def span(of: Holding | ObservationGap | Trouble, label: str, looks: str = "") -> Span:
        left, right = (
            100 * ((max(t, start) - start) / (end - start)) for t in (of.since, of.until or end)
        )
        width = max(right - left, THINNEST)
        return Span(
            round(min(left, 100 - width), 2), round(width, 2), label, of.since, of.until, looks
        )

    lanes = {
        lane: [span(each, each.label, f"of-{lane}") for each in own]
        for lane, own in troubles.items()
    }
    lanes |= {slot.name: [] for slot in (device.slots if isinstance(device, Device) else ())}
    for holding in holdings:
        lanes.setdefault(holding.slot, []).append(span(holding, _label(holding), _looks(holding)))
    nodes = {
        *(device.nodes if isinstance(device, Device) else ()),
        *(h.holder.node for h in holdings),
    }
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
    cut = any(page.next for page in pages) or len(lanes) > MAX_LANES
    return Timeline(start, end, list(lanes.items())[:MAX_LANES], gaps, cut)


def _faults(told: Story) -> Iterator[Trouble]:
    for fault in told.faults:
        yield Trouble(fault.onset, fault.closed_at or fault.cleared_at, TITLES[fault.kind])


def _service(told: Story) -> Iterator[Trouble]:
    events = told.service.events if told.service else ()
    marks = [event for event in events if event.what in ServiceState.values]
    for mark, following in zip_longest(marks, marks[1:]):
        if mark.what != ServiceState.BACK:
            yield Trouble(
                mark.at, following.at if following else None, str(ServiceState(mark.what).label)
            )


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
