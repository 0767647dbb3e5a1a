"""Long lists in parts, as a query takes only so many parameters."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """The items are read at once, so the caller may change their source meanwhile."""
    rest = iter(list(items))
    return iter(lambda: list(islice(rest, size)), [])
