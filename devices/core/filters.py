"""The base of every list's filters, which are the same in pages' URLs and in the API."""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, ClassVar

import django_filters
from django import forms
from django.db.models import Q, QuerySet, Subquery

from devices.core.reading import Reading
from devices.core.times import shown, time_in
from devices.errors import Invalid
from devices.inventory.events import Kind
from devices.inventory.slots import PINNED_CPUS
from devices.models.observed import stable_id

MAX_TEXT = 500
MAX_WORDS = 10
FEW = 500
CLOCK_SKEW = timedelta(minutes=1)
# Kubernetes and Slotboard allow only lower case in these names.
LOWER_CASE = ("cluster", "namespace", "node", "pod", "team", "parent")
SPELLINGS_OF_FLAGS = {"yes": "true", "1": "true", "no": "false", "0": "false"}


class Text(django_filters.CharFilter):
    def __init__(self, help_text: str, **options: Any) -> None:
        super().__init__(help_text=help_text, max_length=MAX_TEXT, **options)


class Name(Text):
    """Of something in a namespace, so it may be given as NAMESPACE/NAME."""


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

    def chosen(self, text: str) -> str:
        return next((c for c, _ in self.extra["choices"] if as_key(c) == as_key(text)), text)


class Flag(django_filters.TypedChoiceFilter):
    """`true` or `false`. BooleanFilter would take a misspelling for no filter at all."""

    def __init__(self, help_text: str, **options: Any) -> None:
        choices = [("", "any"), ("true", "yes"), ("false", "no")]
        super().__init__(choices=choices, coerce="true".__eq__, help_text=help_text, **options)

    def chosen(self, text: str) -> str:
        return SPELLINGS_OF_FLAGS.get(as_key(text), as_key(text))


class Time(django_filters.IsoDateTimeFilter):
    """As `times.read_time` reads it. With `past`, a time still to come is refused."""

    def __init__(self, help_text: str, *, past: bool = False, **options: Any) -> None:
        widget = forms.TextInput({"placeholder": "YYYY-MM-DD hh:mm"})
        super().__init__(help_text=help_text, widget=widget, **options)
        self.past = past


class Filters(django_filters.FilterSet):
    sorts: ClassVar[Mapping[str, str]] = {}  # by `?sort=` key, the field to order by

    def __init__(self, params: Mapping[str, Any], rows: QuerySet, reading: Reading) -> None:
        self.reading = reading
        super().__init__(self._tidied(params), rows)

    def narrowed(self) -> QuerySet:
        if not self.is_valid():
            raise Invalid(fields=self.errors)
        rows: QuerySet = self.qs
        return rows

    def sort_key(self, name: str) -> str | Subquery:
        return self.sorts[name]

    def _tidied(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Values as rows show them and people type them, in the form that the filters take."""
        given = {name: params[name] for name in self.base_filters if params.get(name)}
        for name in ("pod", "name"):
            spec = self.base_filters.get(name)
            if (name == "pod" or isinstance(spec, Name)) and "/" in given.get(name, ""):
                given |= _with_namespace(name, given[name], given.get("namespace", ""))
        for name, value in given.items():
            spec, text = self.base_filters[name], str(value).strip()
            if isinstance(spec, Time):
                given[name] = self._time(params, name, spec)
            elif isinstance(spec, Flag | OneOf):
                given[name] = spec.chosen(text)
            elif name in LOWER_CASE:
                given[name] = text.lower()
            elif name == "resource" and as_key(text) in ("pinned_cpus", "cpus"):
                given[name] = PINNED_CPUS
        if given.get("since") and given.get("until") and given["since"] > given["until"]:
            raise Invalid(fields={"since": "The period must start before it ends."})
        return given

    def _time(self, params: Mapping[str, Any], name: str, spec: Time) -> datetime | None:
        moment = time_in(params, name)
        if spec.past and moment and moment > self.reading.now + CLOCK_SKEW:
            problem = f"That time has not come yet: it is now {shown(self.reading.now)}."
            raise Invalid(fields={name: problem})
        return moment


class ClusterFilters(Filters):
    """For rows that belong to a cluster."""

    cluster = Text("The cluster's name.", method="in_cluster")

    def in_cluster(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        known = self.reading.cluster_names
        return rows.filter(cluster_id__in=[pk for pk in known if known[pk] == name])


def _with_namespace(name: str, text: str, filtered: str) -> dict[str, str]:
    """NAMESPACE/NAME as two filters. `filtered` is what the namespace filter was given."""
    namespace, _, own = (part.strip() for part in text.partition("/"))
    if not (namespace and own):
        raise Invalid(fields={name: "Give NAME or NAMESPACE/NAME."})
    if filtered.strip().lower() not in ("", namespace.lower()):
        raise Invalid(fields={name: "Its namespace is not the one in the namespace filter."})
    return {"namespace": namespace, name: own}


def refuse_unknown(params: Iterable[str], known: Collection[str]) -> None:
    """A misspelt filter would otherwise match everything."""
    if unknown := sorted(set(params) - set(known))[:MAX_WORDS]:
        problem = f"There is no such parameter. There are: {', '.join(sorted(known))}."
        raise Invalid(fields={name[:80]: problem for name in unknown})


def words_of(text: str) -> list[str]:
    words = text.lower().replace("…", " ").split()
    if len(words) > MAX_WORDS:
        raise Invalid(fields={"q": f"Search for at most {MAX_WORDS} words."})
    return words


def as_key(text: str) -> str:
    """`Double use` as `double_use`."""
    return "_".join(text.lower().split())


def containing(text: str, *fields: str) -> Q:
    """Rows that have each word of `text` in one of the fields, in any case."""
    return Q(*(Q(*(_has(f, word) for f in fields), _connector=Q.OR) for word in words_of(text)))


def _has(field: str, word: str) -> tuple[str, str]:
    if word.isascii():
        return f"{field}__icontains", word
    # Databases know the case of other letters only in some locales.
    either = (
        f"[{c}{c.upper()}]" if c.isalpha() and len(c.upper()) == 1 else re.escape(c) for c in word
    )
    return f"{field}__regex", "".join(either)


def named(field: str, name: str) -> Q:
    """Rows whose field is this name, which may be shortened with `…`, as pages show long ones."""
    start, shortened, end = name.partition("…")
    if shortened and start and end:
        return Q((f"{field}__startswith", start), (f"{field}__endswith", end))
    return Q((field, name))


def or_few(condition: Q, ids: QuerySet, field: str = "pk") -> Q:
    """The `condition` or, if they are few, the `ids` of the rows that meet it.

    Rare rows are best found in an index of their own, and common ones by reading the list in its
    order until a page is full. A database cannot tell which it has been asked for, so this looks.
    """
    first = list(ids[: FEW + 1])
    return condition if len(first) > FEW else Q((f"{field}__in", first))


def whether(rows: QuerySet, wanted: bool, condition: Any) -> QuerySet:
    return rows.filter(condition) if wanted else rows.exclude(condition)
