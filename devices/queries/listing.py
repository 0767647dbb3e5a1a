"""A list of one kind of thing: filtered, paged, and described as plain values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import QuerySet

from devices.access import Viewer
from devices.errors import Ambiguous, NotFound
from devices.queries.filters import Filters
from devices.queries.paging import DEFAULT_LIMIT, MAX_LIMIT, Page, limit_in, paginate
from devices.queries.reading import Reading

Params = Mapping[str, Any]
NO_PARAMS: Params = MappingProxyType({})
MAX_CANDIDATES = 50


class Row(msgspec.Struct, frozen=True):
    """A value that a query returns. Its fields are also its JSON, and its OpenAPI schema."""


R = TypeVar("R", bound=Row)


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
        """`params` are a URL's: filters, `cursor`, and a `limit` that overrides the default."""
        reading = Reading(viewer)
        rows = self.matching(reading, params)
        page = paginate(rows, self.order, params.get("cursor"), limit_in(params, limit))
        return Page(self.describe(reading, page.results), page.next)

    def each(self, viewer: Viewer, params: Params = NO_PARAMS) -> Iterator[R]:
        """Every match, fetched a page at a time. Filters are checked before it returns."""
        reading = Reading(viewer)
        return self._walk(reading, self.matching(reading, params))

    def among(self, viewer: Viewer, keys: Iterable[str], params: Params = NO_PARAMS) -> list[R]:
        """Those of `keys` that exist and match."""
        reading = Reading(viewer)
        rows = self.matching(reading, params).filter(**{f"{self.key}__in": list(keys)})
        return list(self._walk(reading, rows))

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

    def record(self, reading: Reading, key: str) -> Any:
        """The database row behind `get`."""
        try:
            found = None if "\0" in key else self.visible(reading).filter(**{self.key: key}).first()
        except ValueError:  # the key is a number, and this is not
            found = None
        if found is None:
            raise NotFound(f"There is no such {self.noun}.")
        return found

    def _walk(self, reading: Reading, rows: QuerySet) -> Iterator[R]:
        cursor = None
        while True:
            page = paginate(rows, self.order, cursor, MAX_LIMIT)
            yield from self.describe(reading, page.results)
            if not (cursor := page.next):
                return


T = TypeVar("T")


def grouped(rows: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    groups: dict[Any, list[T]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups
