"""Writing only the rows that differ.

Rows are dicts and go to the database in one prepared statement: most are found unchanged, and
building a model instance costs more than writing the row.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from django.db import connection
from django.db.models import DateTimeField, Field, JSONField, Model, QuerySet

T = TypeVar("T")
Row = dict[str, Any]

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


def upsert(model: type[Model], rows: Sequence[Row], **stamps: Any) -> None:
    """Insert or update rows with equal keys, which are column names. All get the `stamps`."""
    if not rows:
        return
    fields = {field.column: field for field in model._meta.concrete_fields}
    columns = [*rows[0], *stamps]
    adapters = [
        (position, adapt)
        for position, column in enumerate(columns)
        if (adapt := _adapter(fields[column]))
    ]
    values = [[*row.values(), *stamps.values()] for row in rows]
    for row_values in values:
        for position, adapt in adapters:
            row_values[position] = adapt(row_values[position])
    quoted = [connection.ops.quote_name(column) for column in columns]
    updates = ", ".join(f"{name} = excluded.{name}" for name in quoted if name != '"id"')
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {model._meta.db_table} ({', '.join(quoted)}) "
            f"VALUES ({', '.join(['%s'] * len(quoted))}) ON CONFLICT (id) DO UPDATE SET {updates}",
            values,
        )


def _adapter(field: Field) -> Callable[[Any], Any] | None:
    if isinstance(field, JSONField):
        return lambda value: msgspec.json.encode(value).decode()
    return connection.ops.adapt_datetimefield_value if isinstance(field, DateTimeField) else None
