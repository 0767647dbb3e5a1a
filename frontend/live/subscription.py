"""One rendering of a subject, kept current for all who share it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from channels.db import database_sync_to_async

from devices.access import Viewer
from devices.core.feed import EVERYTHING, GLOBAL, stream_of
from devices.errors import Refusal, Unavailable
from devices.models import Role
from frontend.live.subject import Parts, Rendering, Subject

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 10.0  # ages grow with nothing in the feed
REST_FACTOR = 2  # a subscription rests this many times as long as it took to render,
MAX_REST_SECONDS = 5.0  # but never longer than this
_renderers = ThreadPoolExecutor(4, thread_name_prefix="live-render")


@dataclass
class Version:
    number: int
    parts: Parts
    frames: dict[int | None, str] = field(default_factory=dict)  # by the version they start from


class Subscription:
    """Holds only the latest version. Each socket asks for the difference from the one it last
    sent, so a slow one skips versions and nothing queues up for it."""

    def __init__(
        self, subject: Subject, viewer: Viewer, check_access: Callable[[], Awaitable[None]]
    ) -> None:
        self.subject, self.viewer = subject, viewer
        self._check_access = check_access
        self._streams = {GLOBAL} | {stream_of(scope.cluster_id) for scope in viewer.scopes}
        self._sees_all_streams = viewer.can(Role.VIEWER)
        self._latest = Version(0, {})
        self._shown: Rendering | None = None  # while it is being rendered, any news may outdate it
        self._topics: Set[str] | None = None
        self._refusal: Refusal | None = None
        self._changed = {EVERYTHING}
        self._noticed, self._rendered = 1, 0  # counts of news, to tell when a version is current
        self._outdated, self._published = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._keep_current())

    @property
    def closed(self) -> bool:
        return self._refusal is not None

    def close(self) -> None:
        self._task.cancel()

    def concerning(self, news: Mapping[str, Set[str]], shared: dict[Any, Any]) -> list[Set[str]]:
        """The topics of the streams whose news outdates it. Runs in a thread."""
        shown, topics = self._shown, self._topics

        def outdates(stream: str, new: Set[str]) -> bool:
            if topics is None or EVERYTHING in new:
                return True
            return not topics.isdisjoint(new) and (
                shown is None or self.subject.is_outdated(shown, new, shared.setdefault(stream, {}))
            )

        seen = (s for s in news if self._sees_all_streams or s in self._streams)
        return [news[stream] for stream in seen if outdates(stream, news[stream])]

    def notice(self, topics: Set[str]) -> None:
        self._changed |= topics
        self._noticed += 1
        self._outdated.set()

    async def current(self) -> Version:
        """A version that includes all the news so far."""
        noticed = self._noticed
        while self._rendered < noticed:
            await self._next_rendering()
        return self._latest

    async def after(self, sent: Version) -> Version:
        while self._latest is sent:
            await self._next_rendering()
        return self._latest

    def frame(self, sent: Version | None, version: Version) -> str:
        start = sent.number if sent else None
        if start not in version.frames:
            version.frames[start] = self.subject.frame(sent.parts if sent else None, version.parts)
        return version.frames[start]

    async def _next_rendering(self) -> None:
        if self._refusal:
            raise self._refusal
        await self._published.wait()

    async def _keep_current(self) -> None:
        try:
            await self._render_for_ever()
        except Refusal as refusal:
            self._refusal = refusal
        except Exception:
            logger.exception("Could not render %s", self.subject)
            self._refusal = Unavailable("The server could not read this. Connect again.")
        self._published.set()

    async def _render_for_ever(self) -> None:
        render = database_sync_to_async(
            self.subject.render, thread_sensitive=False, executor=_renderers
        )
        refresh_at = 0.0
        while True:
            started, noticed = time.monotonic(), self._noticed
            changed, self._changed = self._changed, set()
            self._outdated.clear()
            if refreshing := self.subject.shows_ages and started >= refresh_at:
                changed.add(EVERYTHING)
            self._shown = None
            rendering = await render(self.viewer, self._latest.parts, changed)
            cost = time.monotonic() - started
            if EVERYTHING in changed:
                refresh_at = started + REFRESH_SECONDS + 10 * cost
            self._shown, self._topics = rendering, rendering.topics
            # After rendering, so that nothing written since a revocation reaches the revoked.
            await self._check_access()
            self._publish(rendering, noticed)
            rest = 0 if refreshing else min(REST_FACTOR * cost, MAX_REST_SECONDS)
            await asyncio.sleep(max(self.subject.interval, rest))
            with suppress(TimeoutError):
                left = refresh_at - time.monotonic() if self.subject.shows_ages else None
                async with asyncio.timeout(left):
                    await self._outdated.wait()

    def _publish(self, rendering: Rendering, noticed: int) -> None:
        self._rendered = noticed
        if rendering.parts != self._latest.parts:
            self._latest = Version(self._latest.number + 1, rendering.parts)
        self._published.set()
        self._published.clear()
