"""Lists of the API as websockets: a snapshot, then changes."""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import msgspec
from django.http import HttpRequest, QueryDict

from devices.access import Viewer
from devices.core.feed import EVERYTHING
from devices.core.filters import refuse_unknown
from devices.fleet.queries.slot_words import slots_of, words_of_slots
from devices.fleet.queries.slots import SLOTS
from frontend.live.socket import LiveSocket
from frontend.live.subject import Parts, Rendering

MAX_REREAD = 5000  # with more devices changed than this, the whole list is read
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class SlotList:
    query: str
    interval: ClassVar[float] = 0.05
    shows_ages: ClassVar[bool] = False

    @cached_property
    def _words(self) -> list[str]:
        filters = QueryDict(self.query)
        given = (str(filters[name]) for name in SLOTS.filters.base_filters if name in filters)
        return _WORD.findall(" ".join(given).lower())

    def is_outdated(self, shown: Rendering, news: Set[str], shared: dict[Any, Any]) -> bool:
        """A slot that the filters match has each of their words, so few watches need ask them."""
        if SlotList not in shared:
            shared[SlotList] = _named(news, "slot:"), words_of_slots(_named(news, "device:"))
        changed, texts = shared[SlotList]
        if not (shown.parts.keys().isdisjoint(changed) and shown.parts.keys().isdisjoint(texts)):
            return True
        return any(all(word in text for word in self._words) for text in texts.values())

    def render(self, viewer: Viewer, last: Parts, changed: Set[str]) -> Rendering:
        filters, devices = QueryDict(self.query), _named(changed, "device:")
        if EVERYTHING in changed or len(devices) > MAX_REREAD:
            items, slots = {}, SLOTS.each(viewer, filters)
        else:
            ids = {*_named(changed, "slot:"), *slots_of(devices)}
            items, slots = dict(last), iter(SLOTS.among(viewer, ids, filters))
            for key in ids:
                items.pop(key, None)
        items.update((slot.id, msgspec.json.encode(slot).decode()) for slot in slots)
        return Rendering(items, {"slots", "devices"})

    def frame(self, sent: Parts | None, parts: Parts) -> str:
        if sent is None:
            return _message("snapshot", list(parts.values()))
        items = [item for key, item in parts.items() if item != sent.get(key)]
        return _message("changes", items, removed=[key for key in sent if key not in parts])


class WatchSlots(LiveSocket):
    def subject(self, handshake: HttpRequest) -> SlotList:
        refuse_unknown(handshake.GET, {*SLOTS.filters.base_filters, "limit"})
        return SlotList(handshake.GET.urlencode())


def _named(topics: Set[str], prefix: str) -> set[str]:
    return {topic.removeprefix(prefix) for topic in topics if topic.startswith(prefix)}


def _message(kind: str, items: list[str], **more: list[str]) -> str:
    encoded = [msgspec.Raw(item) for item in items]
    return msgspec.json.encode({"type": kind, "items": encoded, **more}).decode()
