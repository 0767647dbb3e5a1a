"""Writing only the rows that differ.

Rows are dicts and go to the database in one prepared statement: most are found unchanged, and
building a model instance costs more than writing the row.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import msgspec
from django.db.models import Model, QuerySet

from devices.services.bulk import Row as Row
from devices.services.bulk import upsert as upsert

T = TypeVar("T")

CHUNK = 500
COVERS = "covers"  # not a column: whatever else should change a row's digest


def chunks(items: Collection[T]) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[start : start + CHUNK] for start in range(0, len(listed), CHUNK))


def differing(rows: Iterable[Row], digests: Mapping[str, str]) -> list[Row]:
    """Give each row its digest, and return those whose stored digest is another."""
    changed = []
    for row in rows:
        row["digest"] = hashlib.blake2b(msgspec.json.encode(row), digest_size=12).hexdigest()
        row.pop(COVERS, None)
        if digests.get(row["id"]) != row["digest"]:
            changed.append(row)
    return changed


def mirror(stored: QuerySet, rows: Iterable[Row], **stamps: Any) -> tuple[list[Row], set[str]]:
    """Make `stored` equal `rows`. Returns the rows written and the ids deleted."""
    digests = dict(stored.values_list("id", "digest"))
    wanted = {row["id"]: row for row in rows}
    written = differing(wanted.values(), digests)
    gone = digests.keys() - wanted.keys()
    delete(stored.model, gone)
    upsert(stored.model, written, **stamps)
    return written, gone


def delete(model: type[Model], ids: Collection[str]) -> None:
    for chunk in chunks(ids):
        model._default_manager.filter(pk__in=chunk).delete()
