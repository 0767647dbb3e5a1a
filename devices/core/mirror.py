"""Writing only the rows that differ.

Rows are dicts and go to the database in one statement: most are found unchanged, and
building a model instance costs more than writing the row.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec
from django.db.models import Model, Q, QuerySet

from devices.chunks import chunks
from devices.core.bulk import Row, upsert
from devices.models.prepared import prepared

COVERS = "covers"  # not a column: whatever else should change a row's digest


def differing(rows: Iterable[Row], stored: Mapping[str, str]) -> list[Row]:
    """Give each row its digest, and return those whose stored digest is another."""
    changed = []
    for row in rows:
        row["digest"] = hashlib.blake2b(msgspec.json.encode(row), digest_size=12).hexdigest()
        row.pop(COVERS, None)
        if stored.get(row["id"]) != row["digest"]:
            changed.append(row)
    return changed


def digests(model: type[Model], where: Mapping[str, Any]) -> dict[str, str]:
    """By id, of the rows that `filter(**where)` would find."""
    return dict(_digests(*where.values(), model=model, lookups=tuple(where)))


@prepared
def _digests(*values: Any, model: type[Model], lookups: tuple[str, ...]) -> QuerySet[Any, Any]:
    stored = model._default_manager.filter(*map(Q, zip(lookups, values, strict=True)))
    return stored.order_by().values_list("id", "digest")


def mirror(
    model: type[Model], where: Mapping[str, Any], rows: Iterable[Row], **stamps: Any
) -> tuple[list[Row], set[str]]:
    """Make `rows` the only ones that match `where`. Returns those written and the ids deleted."""
    stored, wanted = digests(model, where), {row["id"]: row for row in rows}
    written = differing(wanted.values(), stored)
    gone = stored.keys() - wanted.keys()
    delete(model, gone)
    upsert(model, written, **stamps)
    return written, gone


def delete(model: type[Model], ids: Collection[str]) -> None:
    for chunk in chunks(ids):
        model._default_manager.filter(pk__in=chunk).delete()
