"""A list of one kind of thing: filtered, paged, and described as plain values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import QuerySet

from devices.access import Viewer
from devices.core.filters import Filters
from devices.core.paging import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    Page,
    limit_in,
    paginate,
    paginate_by_position,
)
from devices.core.reading import Reading
from devices.errors import Ambiguous, Invalid, NotFound

Params = Mapping[str, Any]
NO_PARAMS: Params = MappingProxyType({})
Pager = Callable[[str | None, int], Page[Any]]  # takes a cursor and a limit
MAX_CANDIDATES = 50


class Row(msgspec.Struct, frozen=True):
    """A value that a query returns. Its fields are also its JSON, and its OpenAPI schema."""


R = TypeVar("R", bound=msgspec.Struct)


@dataclass(frozen=True)
class Listing(Generic[R]):
    """Every method raises Invalid for a bad filter, limit or cursor."""

    noun: str
    row: type[R]
    filters: type[Filters]
    order: tuple[str, ...]  # total, and served by an index
    visible: Callable[[Reading], QuerySet]
    describe: Callable[[Reading, list[Any]], list[R]]  # in a fixed number of queries
    key: str = "pk"  # the field that `get` looks in

    def page(
        self, viewer: Viewer, params: Params = NO_PARAMS, *, limit: int = DEFAULT_LIMIT
    ) -> Page[R]:
        """`params` are a URL's: filters, `sort`, `cursor`, and a `limit` over the default."""
        reading = Reading(viewer)
        pager = self._pager(reading, params)
        page = pager(params.get("cursor"), limit_in(params, limit))
        return Page(self.describe(reading, page.results), page.next)

    def each(self, viewer: Viewer, params: Params = NO_PARAMS) -> Iterator[R]:
        """Every match, fetched a page at a time. Filters are checked before it returns."""
        reading = Reading(viewer)
        return self._walk(reading, self._pager(reading, params))

    def among(self, viewer: Viewer, keys: Iterable[str], params: Params = NO_PARAMS) -> list[R]:
        """Those of `keys` that exist and match."""
        reading = Reading(viewer)
        rows = self.matching(reading, params).filter(**{f"{self.key}__in": list(keys)})
        return list(self._walk(reading, partial(paginate, rows, self.order)))

    def get(self, viewer: Viewer, key: str) -> R:
        """Raises NotFound."""
        reading = Reading(viewer)
        return self.describe(reading, [self.record(reading, key)])[0]

    def only(self, viewer: Viewer, params: Params, *, field: str = "") -> R:
        """The one match of a reference by name. Raises NotFound or Ambiguous."""
        reading = Reading(viewer)
        if not params.get("name", "any").strip():  # As a filter, it would match everything.
            raise NotFound(f"No {self.noun} has an empty name.")
        found = list(self.matching(reading, params).order_by(*self.order)[:MAX_CANDIDATES])
        wanted = " and ".join(f"{name} {value}" for name, value in params.items() if value)
        if not found:
            raise NotFound(f"There is no {self.noun} with {wanted}.")
        if len(found) > 1:
            raise Ambiguous(
                f"More than one {self.noun} has {wanted}.",
                candidates=[str(getattr(record, self.key)) for record in found],
                field=field,
            )
        return self.describe(reading, found)[0]

    def matching(self, reading: Reading, params: Params) -> QuerySet:
        return self.filters(params, self.visible(reading), reading).narrowed()

    def ordered(self, reading: Reading, params: Params) -> QuerySet:
        """The matches by the column that `sort` names, and then in the list's own order.

        `-KEY` is the exact reverse of `KEY`, so one index serves both.
        """
        filters = self.filters(params, self.visible(reading), reading)
        rows, wanted = filters.narrowed().order_by(*self.order), params.get("sort", "").strip()
        if not wanted:
            return rows
        name, descending = wanted.removeprefix("-").lower(), wanted.startswith("-")
        if name not in filters.sorts:
            known = ", ".join(filters.sorts)
            problem = f"Give one of {known}." if known else "This list has one order."
            raise Invalid(fields={"sort": problem})
        key = filters.sort_key(name)
        if self.order[0] == f"-{key}":
            return rows if descending else rows.reverse()
        # PostgreSQL uses no index for an order that places nulls, so only computed columns do.
        if isinstance(key, str):
            rows = rows.order_by(key, *self.order)
        else:
            placed = key.asc(nulls_first=True) if descending else key.asc(nulls_last=True)
            rows = rows.order_by(placed, *self.order)
        return rows.reverse() if descending else rows

    def record(self, reading: Reading, key: str) -> Any:
        """The database row behind `get`."""
        try:
            found = None if "\0" in key else self.visible(reading).filter(**{self.key: key}).first()
        except ValueError:  # the key is a number, and this is not
            found = None
        if found is None:
            raise NotFound(f"There is no such {self.noun}.")
        return found

    def _pager(self, reading: Reading, params: Params) -> Pager:
        if params.get("sort"):
            return partial(paginate_by_position, self.ordered(reading, params))
        return partial(paginate, self.matching(reading, params), self.order)

    def _walk(self, reading: Reading, pager: Pager) -> Iterator[R]:
        cursor = None
        while True:
            page = pager(cursor, MAX_LIMIT)
            yield from self.describe(reading, page.results)
            if not (cursor := page.next):
                return


T = TypeVar("T")
