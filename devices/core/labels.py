"""Filtering mirrored objects by a label selector, in the database."""

from typing import Any

import django_filters
from django.db.models import BigIntegerField, Case, Func, Q, QuerySet, TextField, When
from django.db.models.functions import Cast

from devices.errors import Invalid
from devices.inventory.selectors import MAX_SELECTOR_LENGTH, Requirement, parse_selector

MAX_TERMS = 20


class Labels(django_filters.CharFilter):
    """A selector as `kubectl -l` takes it, for rows whose `body` is the object."""

    def __init__(self, help_text: str, **options: Any) -> None:
        super().__init__(help_text=help_text, max_length=MAX_SELECTOR_LENGTH, **options)

    def filter(self, rows: QuerySet, selector: str) -> QuerySet:
        return with_labels(rows, selector)


class Label(Func):
    """Django's own JSON lookups take a label such as "true" or "0" for other than text."""

    def __init__(self, key: str) -> None:
        super().__init__("body", output_field=TextField())
        self.key = key

    def as_sqlite(self, compiler: Any, connection: Any, **_: Any) -> tuple[str, tuple[Any, ...]]:
        body, params = compiler.compile(self.source_expressions[0])
        return f"json_extract({body}, %s)", (*params, f'$.metadata.labels."{self.key}"')

    def as_postgresql(
        self, compiler: Any, connection: Any, **_: Any
    ) -> tuple[str, tuple[Any, ...]]:
        body, params = compiler.compile(self.source_expressions[0])
        return f"({body}::json -> 'metadata' -> 'labels' ->> %s::text)", (*params, self.key)


def with_labels(rows: QuerySet, selector: str) -> QuerySet:
    """Raises Invalid."""
    try:
        terms = parse_selector(selector)
    except ValueError as error:
        raise Invalid(fields={"selector": f"{error}."}) from None
    if len(terms) > MAX_TERMS:
        raise Invalid(fields={"selector": f"Give at most {MAX_TERMS} terms."})
    for number, term in enumerate(terms):
        name = f"label{number}"
        rows = _narrowed(rows.alias(**{name: Label(term.key)}), name, term)
    return rows


def _narrowed(rows: QuerySet, name: str, term: Requirement) -> QuerySet:
    missing, among = Q((f"{name}__isnull", True)), Q((f"{name}__in", term.values))
    if term.operator in ("Gt", "Lt"):
        numeric = When(Q((f"{name}__regex", r"^[+-]?\d{1,18}$")), Cast(name, BigIntegerField()))
        beyond = Q((f"{name}n__{term.operator.lower()}", int(term.values[0])))
        counted: QuerySet = rows.alias(**{f"{name}n": Case(numeric)})
        return counted.filter(beyond)
    conditions = {"In": among, "NotIn": missing | ~among, "Exists": ~missing}
    return rows.filter(conditions.get(term.operator, missing))
