"""The base of every list's filters, which are the same in pages' URLs and in the API."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import django_filters
from django import forms
from django.db.models import Q, QuerySet

from devices.errors import Invalid
from devices.inventory.events import Kind
from devices.models.observed import stable_id
from devices.queries.reading import Reading

MAX_TEXT = 500
MAX_WORDS = 10
FEW = 500
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d{1,9})?) (\d\d:?\d\d)$")


class Text(django_filters.CharFilter):
    def __init__(self, help_text: str, **options: Any) -> None:
        super().__init__(help_text=help_text, max_length=MAX_TEXT, **options)


class PodUid(Text):
    """For rows whose id follows from a pod's uid, which therefore needs no index."""

    def filter(self, rows: QuerySet, uid: str) -> QuerySet:
        if not uid:
            return rows
        clusters = self.parent.reading.cluster_names.values()
        return rows.filter(pk__in=[stable_id(cluster, Kind.PODS, uid) for cluster in clusters])


class OneOf(django_filters.ChoiceFilter):
    def __init__(self, values: Iterable[str], help_text: str, **options: Any) -> None:
        choices = [(str(value), str(value)) for value in values]
        super().__init__(choices=choices, help_text=help_text, **options)


class Flag(django_filters.TypedChoiceFilter):
    """`true` or `false`. BooleanFilter would take a misspelling for no filter at all."""

    def __init__(self, help_text: str, **options: Any) -> None:
        choices = [("", "any"), ("true", "yes"), ("false", "no")]
        super().__init__(choices=choices, coerce="true".__eq__, help_text=help_text, **options)


class MomentField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        # An offset's `+` arrives as a space unless it was escaped.
        moment = super().to_python(value and _LOST_PLUS.sub(r"\1+\2", value.strip()))
        if moment and not 1970 <= moment.year < 9999:
            raise forms.ValidationError("Enter a time between 1970 and 9998.")
        return moment


class Moment(django_filters.Filter):
    """An ISO 8601 time, in UTC unless it has an offset."""

    field_class = MomentField

    def __init__(self, help_text: str, **options: Any) -> None:
        widget = forms.DateTimeInput({"placeholder": "YYYY-MM-DD hh:mm"})
        super().__init__(help_text=help_text, widget=widget, **options)


class Filters(django_filters.FilterSet):
    def __init__(self, params: Mapping[str, Any], rows: QuerySet, reading: Reading) -> None:
        super().__init__(params, rows)
        self.reading = reading

    def narrowed(self) -> QuerySet:
        if not self.is_valid():
            raise Invalid(fields=self.errors)
        rows: QuerySet = self.qs
        return rows


class ClusterFilters(Filters):
    """For rows that belong to a cluster."""

    cluster = Text("The cluster's name.", method="in_cluster")

    def in_cluster(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        known = self.reading.cluster_names
        return rows.filter(cluster_id__in=[pk for pk in known if known[pk] == name])


def words_of(text: str) -> list[str]:
    words = text.lower().split()
    if len(words) > MAX_WORDS:
        raise Invalid(fields={"q": f"Search for at most {MAX_WORDS} words."})
    return words


def containing(text: str, *fields: str) -> Q:
    """Rows that have each word of `text` in one of the fields, in any case."""
    return Q(
        *(
            Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR)
            for word in words_of(text)
        )
    )


def or_few(condition: Q, ids: QuerySet, field: str = "pk") -> Q:
    """The `condition` or, if they are few, the `ids` of the rows that meet it.

    Rare rows are best found in an index of their own, and common ones by reading the list in its
    order until a page is full. A database cannot tell which it has been asked for, so this looks.
    """
    first = list(ids[: FEW + 1])
    return condition if len(first) > FEW else Q((f"{field}__in", first))


def whether(rows: QuerySet, wanted: bool, condition: Any) -> QuerySet:
    return rows.filter(condition) if wanted else rows.exclude(condition)
