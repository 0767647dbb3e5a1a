"""`--watch`: asking again and again, and printing what has changed."""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from controlplane.terminal.screen import note
from controlplane.terminal.server import Json
from devices.errors import Unavailable

T = TypeVar("T")

INTERVAL = 2.0  # seconds
REST = 5  # times as long as the last answer took, so that a large list burdens nobody
_CLOCKS = ("seconds", "explained_at", "hours", "used_at", "last_seen", "heard_at")
# Of an item that has no id.
_IDENTITY = (
    "cluster",
    "team",
    "namespace",
    "kind",
    "name",
    "resource",
    "model",
    "month",
    "node",
    "subject",
)


def repeatedly(ask: Callable[[], T]) -> Iterator[T]:
    """After a first answer, it outlasts an outage."""
    answered, failure = False, ""
    while True:
        began = time.monotonic()
        try:
            answer = ask()
        except Unavailable as error:
            if not answered:
                raise
            if error.detail != failure:
                note(f"{error.detail} Trying again.")
            failure, rest = error.detail, INTERVAL
        else:
            answered, failure, rest = True, "", max(INTERVAL, REST * (time.monotonic() - began))
            yield answer
        time.sleep(rest)


def events(ask: Callable[[], list[Json]]) -> Iterator[list[tuple[str, Json]]]:
    """After each answer, what was ADDED, MODIFIED or DELETED."""
    before: dict[str, Json] = {}
    for items in repeatedly(ask):
        now = {item.get("id") or str([item.get(key) for key in _IDENTITY]): item for item in items}
        yield [
            ("MODIFIED" if key in before else "ADDED", item)
            for key, item in now.items()
            if settled(item) != settled(before.get(key))
        ] + [("DELETED", item) for key, item in before.items() if key not in now]
        before = now


def settled(value: Any) -> Any:
    """Without the fields that change just because time passes."""
    if isinstance(value, dict):
        return {key: settled(each) for key, each in value.items() if key not in _CLOCKS}
    return [settled(each) for each in value] if isinstance(value, list) else value
