"""Keyset paging: a page costs the same wherever it starts, and nothing is ever counted."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from devices.errors import Invalid

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000
NO_CURSOR = "This is not a cursor of this list."

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    results: list[T]
    next: str | None  # the `cursor` of the following page


def limit_in(params: Mapping[str, Any], default: int = DEFAULT_LIMIT) -> int:
    """The `limit` parameter. One above the maximum is lowered to it."""
    text = str(params.get("limit", "")).strip()
    if not text:
        return default
    if not (text.isdecimal() and len(text) < 20 and int(text) > 0):
        raise Invalid(fields={"limit": f"Give a whole number from 1 to {MAX_LIMIT}."})
    return min(int(text), MAX_LIMIT)


def paginate(rows: QuerySet, order: Sequence[str], cursor: str | None, limit: int) -> Page[Any]:
    """The rows after `cursor`. The `order` must be total, and none of its fields null."""
    if cursor:
        rows = _after(rows, order, cursor)
    found = list(rows.order_by(*order)[: limit + 1])
    if len(found) <= limit:
        return Page(found, None)
    position = [getattr(found[limit - 1], key.removeprefix("-")) for key in order]
    return Page(found[:limit], base64.urlsafe_b64encode(msgspec.json.encode(position)).decode())


def paginate_by_position(rows: QuerySet, cursor: str | None, limit: int) -> Page[Any]:
    """For an order that people chose, whose columns may be null or computed."""
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
        raise Invalid(fields={"cursor": NO_CURSOR})
    start = int(cursor or 0)
    found = list(rows[start : start + limit + 1])
    return Page(found[:limit], str(start + limit) if len(found) > limit else None)


def _after(rows: QuerySet, order: Sequence[str], cursor: str) -> QuerySet:
    try:
        position = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=list[str | int])
        if any("\0" in str(value) for value in position):
            raise ValueError(cursor)
        return rows.filter(_beyond(list(zip(order, position, strict=True))))
    except (ValueError, TypeError, ValidationError, msgspec.DecodeError):
        raise Invalid(fields={"cursor": NO_CURSOR}) from None


def _beyond(position: list[tuple[str, str | int]]) -> Q:
    """`a >= x AND (a > x OR ...)`, whose first half an index can seek to."""
    (key, value), *rest = position
    lookup = f"{key[1:]}__lt" if key.startswith("-") else f"{key}__gt"
    past = Q((lookup, value))
    return Q((f"{lookup}e", value)) & (past | _beyond(rest)) if rest else past
