"""Writing many rows in one statement, at a fraction of `bulk_create`'s cost."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from django.db import connection
from django.db.models import DateTimeField, Field, JSONField, Model

Row = dict[str, Any]


def upsert(model: type[Model], rows: Sequence[Row], **stamps: Any) -> None:
    """Insert or update rows that have the same columns, and no id twice. All get the `stamps`."""
    if not rows:
        return
    table, columns = model._meta.db_table, [*rows[0], *stamps]
    quoted = [connection.ops.quote_name(column) for column in columns]
    names = ", ".join(quoted)
    updates = ", ".join(f"{name} = excluded.{name}" for name in quoted if name != '"id"')
    statement = f"INSERT INTO {table} ({names}) {{}} ON CONFLICT (id) DO UPDATE SET {updates}"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # `executemany` would open a pipeline, in which no timeout ends a frozen client's locks.
            source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %s)"
            cursor.execute(statement.format(source), [_json([row | stamps for row in rows])])
        else:
            source = f"VALUES ({', '.join(['%s'] * len(columns))})"
            values = [[*row.values(), *stamps.values()] for row in rows]
            cursor.executemany(statement.format(source), _adapted(model, columns, values))


def _adapted(model: type[Model], columns: list[str], rows: list[list[Any]]) -> list[list[Any]]:
    fields = {field.column: field for field in model._meta.concrete_fields}
    for position, column in enumerate(columns):
        if adapt := _adapter(fields[column]):
            for row in rows:
                row[position] = adapt(row[position])
    return rows


def _adapter(field: Field) -> Callable[[Any], Any] | None:
    if isinstance(field, JSONField):
        return _json
    if isinstance(field, DateTimeField):
        return lru_cache(connection.ops.adapt_datetimefield_value)  # Most rows share a few.
    return None


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
