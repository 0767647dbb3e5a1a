"""Queries whose SQL is built only once, for the few paths where building it is most of the work.

The ORM takes several times longer to build a small query than the database takes to run it. With
plain querysets a reservation, a pod's way through the extender and a small batch of sync each cost
about twice the CPU, and each has a target in docs/benchmarks.md.

Write plain querysets everywhere else. `tests/benchmarks/test_prepared.py` measures what each
prepared query saves, and fails for one that saves too little. This is the only module that uses
Django's compiler directly.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Generic, NoReturn, ParamSpec, TypeGuard, TypeVar

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Model, QuerySet, Value
from django.db.models.sql import UpdateQuery

P = ParamSpec("P")
T = TypeVar("T")
Update = tuple[QuerySet[Any, Any], dict[str, Any]]  # the rows, and what `update` would be given


class CannotPrepare(TypeError):
    """One SQL statement cannot stand for this query. Use a plain queryset."""


def prepared(build: Callable[P, QuerySet[Any, Any]]) -> "Prepared[P, list[Any]]":
    """Make a function that builds a query return its rows: model instances, or tuples.

    The function runs with a placeholder for each positional argument. It must take everything that
    varies as one, even the time, and only pass it to `filter`. A collection is for an `__in` that
    every row must match. Anything else raises CannotPrepare at the first call.

    To branch, use a keyword argument: each of its values gets a statement of its own.
    """
    return Prepared(lambda *values, **fixed: build(*values, **fixed).query, _rows, list, build)


def prepared_update(build: Callable[P, Update]) -> "Prepared[P, int]":
    """Like `prepared`, for an update of one table. It returns how many rows matched."""

    def query_of(*values: Any, **fixed: Any) -> Any:
        rows, changes = build(*values, **fixed)
        query: Any = rows.query.chain(UpdateQuery)
        query.add_update_values(changes)
        return query

    return Prepared(query_of, lambda _, cursor: int(cursor.rowcount), int, build)


class Prepared(Generic[P, T]):
    def __init__(
        self,
        query_of: Callable[..., Any],
        result: Callable[[Any, Any], T],  # from the compiler and the cursor
        no_rows: Callable[[], T],
        build: Callable[P, object],
    ) -> None:
        self.name = f"{build.__module__}.{build.__name__}"
        self.query_of, self._result, self._no_rows = query_of, result, no_rows
        self._statements: dict[tuple[Any, ...], _Statement] = {}

    def __call__(self, *values: P.args, **fixed: P.kwargs) -> T:
        empty = any(_is_many(value) and not value for value in values)
        # Other types are checked anew, since the ORM writes other SQL for None, say.
        key = (*map(type, values), empty, *fixed.items())
        if key not in self._statements:
            self._statements[key] = self._prepare(values, fixed)
        if empty:
            return self._no_rows()
        statement = self._statements[key]
        with connection.cursor() as cursor:
            cursor.execute(*statement.filled(values))
            return self._result(statement.compiler, cursor)

    def _prepare(self, values: Sequence[Any], fixed: dict[str, Any]) -> "_Statement":
        """Build the statement, and compare it with what the ORM makes of the real values."""
        placeholders = [_Placeholder(self.name, at, value) for at, value in enumerate(values)]
        statement = _Statement(self.query_of(*placeholders, **fixed))
        sample = [list(value)[:1] if _is_many(value) else value for value in values]
        for at, value in enumerate(sample):
            if _is_many(value) and self._by_orm([*sample[:at], [], *sample[at + 1 :]], fixed):
                raise CannotPrepare(
                    f"{self.name} finds rows though argument {at + 1} is empty. "
                    "A collection cannot be under `exclude`, `~` or `|`."
                )
        if [] not in sample and self._by_orm(sample, fixed) != _plain(*statement.filled(sample)):
            raise CannotPrepare(
                f"{self.name} builds another query from values than from placeholders. "
                "It may only pass its arguments to `filter`, and none of them may be None."
            )
        return statement

    def _by_orm(self, values: Sequence[Any], fixed: dict[str, Any]) -> tuple[str, list[Any]] | None:
        """None if the ORM knows that no row can match."""
        try:
            return _plain(*self.query_of(*values, **fixed).get_compiler("default").as_sql())
        except EmptyResultSet:
            return None


class _Placeholder:
    """What the function gets for an argument. Only the ORM can make use of it."""

    def __init__(self, function: str, position: int, example: object) -> None:
        self._function, self._position, self._example = function, position, example

    def resolve_expression(self, *_: Any, **__: Any) -> "_Parameter":
        return _Parameter(self._example, self._position)

    def _refuse(self, *_: object) -> NoReturn:
        raise CannotPrepare(
            f"{self._function} looks at argument {self._position + 1}, which has no value yet. "
            "Only pass it to `filter`, or make it a keyword argument."
        )

    __bool__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __str__ = _refuse


class _Parameter(Value):
    """A placeholder within a query. It shows up as itself among the compiled parameters."""

    def __init__(self, example: object, position: int) -> None:
        self.many = _is_many(example)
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

    def filled(self, values: Sequence[Any]) -> tuple[str, list[Any]]:
        """The SQL and its parameters, for these arguments."""
        sql, parameters = [self._start], []
        for parameter, following in self._rest:
            if not isinstance(parameter, _Parameter):
                given = [parameter]
            elif parameter.many:
                given = list(values[parameter.position])
            elif isinstance(value := values[parameter.position], datetime):
                given = [connection.ops.adapt_datetimefield_value(value)]
            else:
                given = [value]
            parameters += given
            sql += ", ".join(["%s"] * len(given)), following
        return "".join(sql), parameters


def _is_many(value: object) -> TypeGuard[Collection[Any]]:
    return isinstance(value, Collection) and not isinstance(value, str)


def _plain(sql: str, parameters: Iterable[Any]) -> tuple[str, list[Any]]:
    """For comparing: the ORM puts brackets round an expression, but not round a value."""
    return sql.replace("(%s)", "%s"), list(parameters)


def _rows(compiler: Any, cursor: Any) -> list[Any]:
    rows = compiler.results_iter([cursor.fetchall()], tuple_expected=True)
    return list(_instances(compiler, rows) if compiler.query.default_cols else rows)


def _instances(compiler: Any, rows: Iterable[tuple[Any, ...]]) -> Iterator[Model]:
    own = compiler.klass_info["select_fields"]
    names = [compiler.select[position][0].target.attname for position in own]
    for row in rows:
        instance = compiler.query.model.from_db("default", names, [row[at] for at in own])
        vars(instance).update({name: row[at] for name, at in compiler.annotation_col_map.items()})
        yield instance
