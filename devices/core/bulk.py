"""Writing sync's and imports' rows, many in a statement, at a fraction of `bulk_create`'s cost.

Every other row is inserted by the ORM.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import msgspec
from django.db import connection
from django.db.models import DateTimeField, Field, JSONField, Model

from devices.chunks import chunks

Row = dict[str, Any]

SQLITE_PARAMS = 999  # in one statement


def upsert(
    model: type[Model], rows: Sequence[Row], unique: tuple[str, ...] = ("id",), /, **stamps: Any
) -> None:
    """Insert or update rows that have the same columns, and no key twice. All get the `stamps`."""
    if not rows:
        return
    column_of = {field.attname: str(field.column) for field in model._meta.concrete_fields}
    columns = tuple(column_of[name] for name in (*rows[0], *stamps))
    values = [[*row.values(), *stamps.values()] for row in rows]
    statement = partial(_statement, model._meta.db_table, columns, unique)
    # Not `executemany`. On PostgreSQL it opens a pipeline, in which no timeout ends a frozen
    # client's locks. SQLite copies each page that a statement changes, so once for every row.
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            records = [dict(zip(columns, each, strict=True)) for each in values]
            cursor.execute(statement(1), [_json(records)])
        else:
            for some in chunks(_adapted(model, columns, values), SQLITE_PARAMS // len(columns)):
                cursor.execute(statement(len(some)), list(chain.from_iterable(some)))


@lru_cache(512)
def _statement(table: str, columns: tuple[str, ...], unique: tuple[str, ...], rows: int) -> str:
    quoted = [connection.ops.quote_name(column) for column in columns]
    names = ", ".join(quoted)
    source = "VALUES " + ", ".join([f"({', '.join(['%s'] * len(columns))})"] * rows)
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
