"""The bounded queue between a cluster's readers and its one writer."""

import threading
from collections import Counter
from typing import NamedTuple

from devices.inventory.events import Event, Listed

BATCH = 500  # objects in one transaction; readers wait while that many of a sort are queued


class Identified(NamedTuple):
    """Which cluster the sender's next events come from."""

    uid: str


Message = Event | Identified


class Closed(Exception):
    """The turn is over."""


class Inbox:
    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._sizes = Counter[bool]()  # of pages, and of all else: a list must not starve watches
        self._room = threading.Condition()
        self._urgent = threading.Event()
        self._closed = threading.Event()

    @property
    def full(self) -> bool:
        return max(self._sizes[True], self._sizes[False]) >= BATCH

    def put(self, message: Message, *, urgent: bool = True) -> None:
        """Wait for room, or raise Closed. What is not urgent goes with the next batch."""
        paged = isinstance(message, Listed)
        with self._room:
            self._room.wait_for(lambda: self._sizes[paged] < BATCH or self._closed.is_set())
            if self._closed.is_set():
                raise Closed
            self._messages.append(message)
            self._sizes[paged] += _size(message)
            if urgent:
                self._urgent.set()

    def wait(self, seconds: float) -> bool:
        """Wait for an urgent message, and say whether there is one."""
        return self._urgent.wait(seconds)

    def take(self) -> list[Message]:
        """All that is queued: a batch of changes, and less than two pages."""
        with self._room:
            messages, self._messages = self._messages, []
            self._sizes.clear()
            self._urgent.clear()
            self._room.notify_all()
        return messages

    def sleep(self, seconds: float) -> None:
        """Pause a reader, or raise Closed."""
        if self._closed.wait(seconds):
            raise Closed

    def close(self) -> None:
        with self._room:
            self._closed.set()
            self._room.notify_all()


def _size(message: Message) -> int:
    return len(message.items) if isinstance(message, Listed) else 1
