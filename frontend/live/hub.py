"""Follows the feed for one process, and keeps its sockets' subscriptions current."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.db import Error as DatabaseError
from django.utils import timezone

from devices.access import Viewer
from devices.core import feed
from devices.errors import Forbidden, Refusal, Unavailable
from frontend.live.credentials import Access, Credentials, signed_out
from frontend.live.cursor import Cursor
from frontend.live.subject import Subject
from frontend.live.subscription import Subscription

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
RESUBSCRIBE_SECONDS = 600.0  # the in-memory layer forgets a group's members after a day
MAX_SOCKETS = 5000
MAX_SUBSCRIPTIONS = 500
ACCESS = "access"

# Apart from the renderers, so that slow pages cannot delay a revocation.
_readers = ThreadPoolExecutor(2, thread_name_prefix="live-feed")
_in_thread = partial(database_sync_to_async, thread_sensitive=False, executor=_readers)


@dataclass(eq=False)
class _Member:
    credentials: Credentials
    access: Access
    evict: Callable[[Refusal], None]


class Hub:
    def __init__(self) -> None:
        self._subscriptions: dict[tuple[Subject, Viewer], Subscription] = {}
        self._members: dict[Subscription, set[_Member]] = {}
        self._cursor = Cursor()
        self._reading = asyncio.Lock()
        self._next_read: asyncio.Task[None] | None = None  # one that has not begun
        self._first_due = timezone.now()  # no member's access runs out before this
        self._woken = asyncio.Event()
        self._access_changes = 0
        self._tasks = [asyncio.create_task(self._listen()), asyncio.create_task(self._poll())]

    @asynccontextmanager
    async def join(
        self, subject: Subject, credentials: Credentials, evict: Callable[[Refusal], None]
    ) -> AsyncIterator[Subscription]:
        """Enter the subject's subscription. After a call of `evict`, nothing more may be sent."""
        member = _Member(credentials, await self._admit(credentials), evict)
        key = (subject, member.access.viewer.nameless())
        if sum(map(len, self._members.values())) >= MAX_SOCKETS:
            raise Unavailable(f"This server already has {MAX_SOCKETS} sockets open.")
        subscription = self._subscriptions.get(key)
        if subscription is None or subscription.closed:
            if len(self._subscriptions) >= MAX_SUBSCRIPTIONS:
                raise Unavailable(
                    f"This server already follows {MAX_SUBSCRIPTIONS} different views."
                )
            subscription = self._subscriptions[key] = Subscription(
                *key, check_access=self._catch_up
            )
        members = self._members.setdefault(subscription, set())
        members.add(member)
        self._first_due = min(self._first_due, member.access.until)
        try:
            await self._catch_up()
            yield subscription
        finally:
            members.remove(member)
            if not members:
                subscription.close()
                del self._members[subscription]
                if self._subscriptions.get(key) is subscription:
                    del self._subscriptions[key]

    async def _admit(self, credentials: Credentials) -> Access:
        while True:
            changes = self._access_changes
            try:
                access: Access | None = await _in_thread(credentials.check)()
            except DatabaseError:
                raise _no_database() from None
            if access is None:
                raise signed_out()
            if changes == self._access_changes:  # else the members were checked without this one
                return access

    async def _catch_up(self) -> None:
        """Wait for a read that begins after this call. All who are waiting share it."""
        self._next_read = self._next_read or asyncio.create_task(self._read_feed())
        # Shielded: a caller that leaves midway would take news away from all the others.
        await asyncio.shield(self._next_read)

    async def _read_feed(self) -> None:
        async with self._reading:
            self._next_read = None
            try:
                news, concerned = await _in_thread(self._advance)()
                for subscription, topics in concerned:
                    subscription.notice(topics)
                await self._check_members(everyone=_concerns_access(news))
            except Exception as error:  # Whatever it is, nobody's access is known any longer.
                logger.warning("Could not read the feed: %r", error)
                for member in self._everyone():
                    member.evict(_no_database())

    def _advance(self) -> tuple[dict[str, set[str]], list[tuple[Subscription, Set[str]]]]:
        news, shared = self._cursor.advance(), dict[Any, Any]()
        # One that joins after this has its first rendering still ahead.
        asked = list(self._members) if news else []
        return news, [(each, topics) for each in asked for topics in each.concerning(news, shared)]

    async def _check_members(self, *, everyone: bool) -> None:
        self._access_changes += everyone
        now = timezone.now()
        if not everyone and now < self._first_due:
            return
        due = [member for member in self._everyone() if everyone or member.access.until <= now]
        distinct = {member.credentials for member in due}
        checked = await _in_thread(lambda: {each: each.check() for each in distinct})()
        for member in due:
            access = checked[member.credentials]
            if access is None:
                member.evict(signed_out())
            elif access.viewer != member.access.viewer:
                member.evict(Forbidden("Your roles have changed. Connect again."))
            else:
                member.access = access
        self._first_due = min((member.access.until for member in self._everyone()), default=now)

    def _everyone(self) -> list[_Member]:
        return [member for members in self._members.values() for member in members]

    async def _poll(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._woken.wait()
            self._woken.clear()
            if self._members:
                await self._catch_up()

    async def _listen(self) -> None:
        """Only shortens the wait for the next poll, so a layer that is down costs nothing else."""
        layer = get_channel_layer()
        while True:
            try:
                channel = await layer.new_channel()
                await layer.group_add(feed.GROUP, channel)
                with suppress(TimeoutError):
                    async with asyncio.timeout(RESUBSCRIBE_SECONDS):
                        while await layer.receive(channel):
                            self._woken.set()
                await layer.group_discard(feed.GROUP, channel)
            except Exception as error:
                logger.warning("Could not subscribe to the channel layer: %s", error)
                await asyncio.sleep(5 * POLL_SECONDS)


@lru_cache(maxsize=1)
def hub_of(loop: asyncio.AbstractEventLoop) -> Hub:
    return Hub()


def _concerns_access(news: dict[str, set[str]]) -> bool:
    lost = feed.EVERYTHING in news.get(feed.GLOBAL, ())
    return lost or any(ACCESS in topics for topics in news.values())


def _no_database() -> Unavailable:
    return Unavailable("The database cannot be reached. Connect again.")
