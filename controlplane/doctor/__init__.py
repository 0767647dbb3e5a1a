"""The checks of `slotboard doctor`. Each yields Notes, and changes nothing."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from devices.text.wording import few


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
    return few(sorted(names))
