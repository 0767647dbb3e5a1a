"""The socket of a live page, at the page's own address under /live."""

from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, ClassVar

import msgspec
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.utils import timezone

from devices.access import Viewer
from devices.errors import Forbidden, NotFound
from frontend.live.page import LivePage
from frontend.live.socket import LiveSocket
from frontend.live.subject import Parts, Rendering
from frontend.zones import reader_zone


@dataclass(frozen=True)
class PageAt:
    path: str
    query: str
    zone: tzinfo
    interval: ClassVar[float] = 0.4
    shows_ages: ClassVar[bool] = True

    def is_outdated(self, shown: Rendering, news: Set[str], shared: dict[Any, Any]) -> bool:
        return True

    def render(self, viewer: Viewer, last: Parts, changed: Set[str]) -> Rendering:
        try:
            with timezone.override(self.zone):
                page = LivePage.at(self.path, self.query, viewer)
                return Rendering(page.render_fragments(), frozenset(page.get_topics()))
        except Http404:
            raise NotFound("There is no live page at this address.") from None
        except PermissionDenied:
            raise Forbidden("Your roles do not cover this page.") from None

    def frame(self, sent: Parts | None, parts: Parts) -> str:
        sent = sent or {}
        edits = {
            name: line_edits(sent.get(name), html)
            for name, html in parts.items()
            if html != sent.get(name)
        }
        return msgspec.json.encode({"fragments": edits}).decode()


class PageSocket(LiveSocket):
    def subject(self, handshake: HttpRequest) -> PageAt:
        path = handshake.path_info.removeprefix("/live")
        return PageAt(path, handshake.GET.urlencode(), reader_zone(handshake))

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        """Answer the script's check on the connection: browsers hide protocol pings from it."""
        if self._accepted:
            with suppress(OSError):
                await self.send('{"fragments": {}}')


def line_edits(old: str | None, new: str) -> list[str | list[int]]:
    """`new` as lines of text and `[start, end]` runs of the lines of `old`, in linear time.

    Compressing frames would cost as much again for each viewer; this is done once for all.
    """
    old_lines = [] if old is None else old.split("\n")
    positions = {line: position for position, line in enumerate(old_lines)}
    edits: list[str | list[int]] = []
    # The slice is a plain str. A SafeString of one line would split into itself, which is no JSON.
    for line in new[:].split("\n"):
        run = edits[-1] if edits else None
        if isinstance(run, list) and old_lines[run[1] : run[1] + 1] == [line]:
            run[1] += 1
        elif line in positions:
            edits.append([positions[line], positions[line] + 1])
        else:
            edits.append(line)
    return edits
