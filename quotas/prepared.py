"""Queries whose SQL is built only once.

Building a query costs the ORM several times what running it does, and a claim runs several.
"""

from collections.abc import Callable
from functools import cache, wraps
from itertools import count
from typing import Any, ParamSpec

from django.db import connection
from django.db.models import Model, QuerySet, Value
from django.db.models.expressions import ExpressionList

P = ParamSpec("P")


class _Blank(Value):
    """Stands for the argument at `position`, and shows up as itself among the parameters."""

    def __init__(self, example: object, position: int) -> None:
        super().__init__(example)
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


def prepared(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, list[Any]]:
    """Make a function that builds a query return its rows: model instances, or tuples.

    The function runs once for each length of its lists, with placeholders as its positional
    arguments. So it may only filter by them, and must take all that varies, even the time, as one.
    """
    built: dict[tuple[int, ...], tuple[Any, str, tuple[Any, ...]]] = {}

    @wraps(build)
    def run(*arguments: Any) -> list[Any]:
        lists = [each if isinstance(each, list) else [each] for each in arguments]
        shape, values = tuple(map(len, lists)), [value for each in lists for value in each]
        if shape not in built:
            query = build(*_blanks(arguments)).query  # type: ignore[call-arg]
            compiler = query.get_compiler(connection=connection)
            built[shape] = (compiler, *compiler.as_sql())
        compiler, sql, template = built[shape]
        parameters = [
            each.output_field.get_db_prep_value(values[each.position], connection)
            if isinstance(each, _Blank)
            else each
            for each in template
        ]
        if compiler.query.default_cols:
            return list(compiler.query.model._default_manager.raw(sql, parameters))
        with connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return list(compiler.results_iter([cursor.fetchall()], tuple_expected=True))

    return run  # type: ignore[return-value]


def insert(*rows: Model) -> None:
    """Add rows as they are. It sends no signals, and does not read generated ids back."""
    with connection.cursor() as cursor:
        for row in rows:
            sql, fields = _insertion(type(row))
            values = [f.get_db_prep_save(getattr(row, f.attname), cursor.db) for f in fields]
            cursor.execute(sql, values)


@cache
def _insertion(model: Any) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.db_returning]
    quoted = connection.ops.quote_name
    columns, blanks = ", ".join(quoted(f.column) for f in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {quoted(model._meta.db_table)} ({columns}) VALUES ({blanks})", fields


def _blanks(arguments: tuple[Any, ...]) -> list[Any]:
    positions = count()
    return [
        ExpressionList(*(_Blank(value, next(positions)) for value in each))
        if isinstance(each, list)
        else _Blank(each, next(positions))
        for each in arguments
    ]
