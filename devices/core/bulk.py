"""Writing sync's and imports' rows, many in a statement, at a fraction of `bulk_create`'s cost.

Every other row is inserted by the ORM.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import msgspec
from django.db import connection
from django.db.models import DateTimeField, Field, JSONField, Model

Row = dict[str, Any]


def upsert(
    model: type[Model], rows: Sequence[Row], unique: tuple[str, ...] = ("id",), /, **stamps: Any
) -> None:
    """Insert or update rows that have the same columns, and no key twice. All get the `stamps`."""
    if not rows:
        return
    column_of = {field.attname: str(field.column) for field in model._meta.concrete_fields}
    columns = tuple(column_of[name] for name in (*rows[0], *stamps))
    values = [[*row.values(), *stamps.values()] for row in rows]
    statement = _statement(model._meta.db_table, columns, unique)
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # `executemany` would open a pipeline, in which no timeout ends a frozen client's locks.
            cursor.execute(statement, [_json([dict(zip(columns, v, strict=True)) for v in values])])
        else:
            cursor.executemany(statement, _adapted(model, columns, values))


@cache
def _statement(table: str, columns: tuple[str, ...], unique: tuple[str, ...]) -> str:
    quoted = [connection.ops.quote_name(column) for column in columns]
    names = ", ".join(quoted)
    source = f"VALUES ({', '.join(['%s'] * len(columns))})"
    if connection.vendor == "postgresql":
        source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %s)"
    key = [connection.ops.quote_name(column) for column in unique]
    updates = ", ".join(f"{name} = excluded.{name}" for name in quoted if name not in key)
    conflict = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {updates}"
    return f"INSERT INTO {table} ({names}) {source} {conflict}"


def _adapted(model: type[Model], columns: Sequence[str], rows: list[list[Any]]) -> list[list[Any]]:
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
