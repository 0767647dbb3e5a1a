"""Long lists in parts: by a key, or by size, as a query takes only so many parameters."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")


def chunks(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """The items are read at once, so the caller may change their source meanwhile."""
    rest = iter(list(items))
    return iter(lambda: list(islice(rest, size)), [])


def grouped(rows: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups
