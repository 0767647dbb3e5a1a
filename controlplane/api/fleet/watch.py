"""Lists of the API as websockets: a snapshot, then changes."""

from collections.abc import Set
from dataclasses import dataclass
from typing import ClassVar

import msgspec
from django.http import HttpRequest, QueryDict

from devices.access import Viewer
from devices.core.feed import EVERYTHING
from devices.core.filters import refuse_unknown
from devices.fleet.queries.slots import SLOTS
from frontend.live.socket import LiveSocket
from frontend.live.subject import Parts, Rendering

MAX_REREAD = 5000  # with more slots changed than this, the whole list is read


@dataclass(frozen=True)
class SlotList:
    query: str
    interval: ClassVar[float] = 0.05

    def render(self, viewer: Viewer, last: Parts, changed: Set[str]) -> Rendering:
        filters = QueryDict(self.query)
        ids = {topic.removeprefix("slot:") for topic in changed if topic.startswith("slot:")}
        if EVERYTHING in changed or not 0 < len(ids) <= MAX_REREAD:
            items, slots = {}, SLOTS.each(viewer, filters)
        else:
            items, slots = dict(last), iter(SLOTS.among(viewer, ids, filters))
            for key in ids:
                items.pop(key, None)
        items.update((slot.id, msgspec.json.encode(slot).decode()) for slot in slots)
        return Rendering(items, {"slots"})

    def frame(self, sent: Parts | None, parts: Parts) -> str:
        if sent is None:
            return _message("snapshot", list(parts.values()))
        items = [item for key, item in parts.items() if item != sent.get(key)]
        return _message("changes", items, removed=[key for key in sent if key not in parts])


class WatchSlots(LiveSocket):
    def subject(self, handshake: HttpRequest) -> SlotList:
        refuse_unknown(handshake.GET, {*SLOTS.filters.base_filters, "limit"})
        return SlotList(handshake.GET.urlencode())


def _message(kind: str, items: list[str], **more: list[str]) -> str:
    encoded = [msgspec.Raw(item) for item in items]
    return msgspec.json.encode({"type": kind, "items": encoded, **more}).decode()
