"""Queries whose SQL is built only once.

Building a query costs the ORM about ten times what running it does, and a claim, a binding or a
batch of sync runs dozens. This is the only module that uses Django's compiler directly.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from functools import cache, wraps
from typing import Any, ParamSpec

from django.db import connections
from django.db.models import Model, QuerySet, Value
from django.db.models.sql import UpdateQuery

P = ParamSpec("P")
Update = tuple[QuerySet[Any, Any], dict[str, Any]]  # the rows, and what `update` would be given


def prepared(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, list[Any]]:
    """Make a function that builds a query return its rows: model instances, or tuples.

    The function runs once, with a placeholder for each positional argument. So it may only pass
    those to `filter`, and must take all that varies, even the time, as one. A collection suits
    only `__in`, and not within `exclude`. Keyword arguments are given to it as they are: it runs
    once for each choice of them.
    """
    statement_for = _once(lambda *blanks, **fixed: build(*blanks, **fixed).query)

    @wraps(build)
    def select(*arguments: Any, **fixed: Any) -> list[Any]:
        statement = statement_for(arguments, fixed)
        with connections["default"].cursor() as cursor:
            statement.execute(cursor, arguments)
            rows = statement.compiler.results_iter([cursor.fetchall()], tuple_expected=True)
        return list(statement.instances(rows) if statement.compiler.query.default_cols else rows)

    return select


def prepared_update(build: Callable[P, Update]) -> Callable[P, int]:
    """Like `prepared`, for an update of one table. It returns how many rows matched."""

    def query_of(*blanks: Any, **fixed: Any) -> UpdateQuery:
        rows, values = build(*blanks, **fixed)
        query: Any = rows.query.chain(UpdateQuery)
        query.add_update_values(values)
        return query  # type: ignore[no-any-return]

    statement_for = _once(query_of)

    @wraps(build)
    def update(*arguments: Any, **fixed: Any) -> int:
        with connections["default"].cursor() as cursor:
            statement_for(arguments, fixed).execute(cursor, arguments)
            return int(cursor.rowcount)

    return update


def insert(*rows: Model) -> None:
    """Add rows as they are. It sends no signals, and does not read generated ids back."""
    with connections["default"].cursor() as cursor:
        for row in rows:
            sql, fields = _insertion(type(row))
            values = [f.get_db_prep_save(f.pre_save(row, add=True), cursor.db) for f in fields]
            cursor.execute(sql, values)


@cache
def _insertion(model: Any) -> tuple[str, list[Any]]:
    fields = [field for field in model._meta.concrete_fields if not field.db_returning]
    quoted = connections["default"].ops.quote_name
    columns, blanks = ", ".join(quoted(f.column) for f in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {quoted(model._meta.db_table)} ({columns}) VALUES ({blanks})", fields


class _Blank(Value):
    """Stands for the argument at `position`, and shows up as itself among the parameters."""

    def __init__(self, example: object, position: int) -> None:
        self.many = isinstance(example, Collection) and not isinstance(example, str)
        super().__init__("" if self.many else example)
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "(%s)" if self.many else "%s", (self,)


class _Statement:
    def __init__(self, query: Any) -> None:
        self.compiler = query.get_compiler("default")
        sql, parameters = self.compiler.as_sql()
        self._start, *pieces = sql.split("%s")
        self._rest = list(zip(parameters, pieces, strict=True))

    def execute(self, cursor: Any, arguments: tuple[Any, ...]) -> None:
        sql, values = [self._start], []
        for parameter, following in self._rest:
            if not isinstance(parameter, _Blank):
                given = [parameter]
            elif parameter.many:
                given = list(arguments[parameter.position]) or [None]  # which equals nothing
            elif isinstance(value := arguments[parameter.position], datetime):
                given = [cursor.db.ops.adapt_datetimefield_value(value)]
            else:
                given = [value]
            values += given
            sql += ", ".join(["%s"] * len(given)), following
        cursor.execute("".join(sql), values)

    def instances(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[Model]:
        compiler = self.compiler
        own = compiler.klass_info["select_fields"]
        names = [compiler.select[position][0].target.attname for position in own]
        for row in rows:
            instance = compiler.query.model.from_db("default", names, [row[at] for at in own])
            vars(instance).update(
                {name: row[at] for name, at in compiler.annotation_col_map.items()}
            )
            yield instance


def _once(query_of: Callable[..., Any]) -> Callable[[tuple[Any, ...], dict[str, Any]], _Statement]:
    built: dict[tuple[Any, ...], _Statement] = {}

    def statement_for(examples: tuple[Any, ...], fixed: dict[str, Any]) -> _Statement:
        if (choice := tuple(fixed.items())) not in built:
            blanks = [_Blank(example, position) for position, example in enumerate(examples)]
            built[choice] = _Statement(query_of(*blanks, **fixed))
        return built[choice]

    return statement_for
