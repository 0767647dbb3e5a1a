"""The checks of `slotboard doctor`. Each yields Notes, and changes nothing."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

SHOWN = 5


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"  # some feature is missing
    FAIL = "FAIL"


class Note(NamedTuple):
    level: Level
    text: str
    fix: str = ""


def some(names: Collection[str]) -> str:
    """The first few names, and how many more there are."""
    first = ", ".join(sorted(names)[:SHOWN])
    return f"{first} and {len(names) - SHOWN} more" if len(names) > SHOWN else first
