"""Writing many rows in one prepared statement, at a fraction of `bulk_create`'s cost."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from django.db import connection
from django.db.models import DateTimeField, Field, JSONField, Model

Row = dict[str, Any]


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
    if isinstance(field, DateTimeField):
        return lru_cache(connection.ops.adapt_datetimefield_value)  # Most rows share a few.
    return None
