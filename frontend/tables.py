"""What list pages share: filters, sorting and paging from the URL, and export as CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from devices.core.filters import Filters, Flag, OneOf
from devices.core.listing import Listing, Params
from devices.core.reading import Reading
from devices.errors import Invalid
from frontend.middleware import ViewerRequest

PAGE_SIZE = 50
MAX_PAGE = 100_000
# Counting every row would make a page's cost grow with the fleet.
COUNT_AHEAD = 500
COUNT_GROUPS_AHEAD = 100  # each, such as a workload, stands for many rows
TIME_FILTERS = ("at", "since", "until")
FORMULA_STARTS = ("=", "+", "-", "@")

Row = TypeVar("Row")


class FilterForm(forms.Form):
    """The fields of a filter bar, all optional. The top bar's picker sets `cluster`."""

    cluster = forms.CharField(widget=forms.HiddenInput)
    sort = forms.CharField(widget=forms.HiddenInput)
    view = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.required = False

    def _clean_fields(self) -> None:
        """The list's own filters judge the values, and take more than these fields would."""

    @property
    def narrowed(self) -> bool:
        """Whether the bar itself has anything to clear."""
        return any(field.data for field in self.visible_fields())


@dataclass
class Page(Generic[Row]):
    rows: list[Row]
    number: int
    first: int
    last: int
    total: int
    exact: bool  # if not, there are more than `total`
    parameter: str = "page"

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def paginate(
    request: HttpRequest,
    rows: QuerySet[Any, Row] | Sequence[Row],
    size: int = PAGE_SIZE,
    parameter: str = "page",
) -> Page[Row]:
    """The page that `?page=` names. The rows must have a stable order."""
    try:
        number = min(max(int(request.GET.get(parameter, "1")), 1), MAX_PAGE)
    except ValueError:
        number = 1
    start = (number - 1) * size
    shown = list(rows[start : start + size])
    total, limit = start + len(shown), start + COUNT_AHEAD
    if not isinstance(rows, QuerySet):
        total, limit = len(rows), len(rows)
    elif len(shown) == size:
        if rows.query.distinct:
            limit = start + COUNT_GROUPS_AHEAD
        total = rows.order_by()[: limit + 1].count()
    counted = min(total, limit), total <= limit
    return Page(shown, number, start + 1, start + len(shown), *counted, parameter)


def page_of(
    request: ViewerRequest,
    listing: Listing,
    *,
    params: Params | None = None,
    size: int = PAGE_SIZE,
) -> Page:
    """A numbered page of a listing, filtered by `params`, or else by the URL. Raises Invalid."""
    reading = Reading(request.viewer)
    page = paginate(
        request, listing.ordered(reading, request.GET if params is None else params), size
    )
    return replace(page, rows=listing.describe(reading, page.rows))


def refused_filters(
    request: HttpRequest, template: str, form: FilterForm, error: Invalid
) -> HttpResponse:
    """A list page without rows, and with each message beside the filter that it is about."""
    form.errors.clear()
    for name, messages in error.extra.get("fields", {"": [error.detail]}).items():
        if name in form.fields:
            form.add_error(name, messages)
        else:
            form.add_error(None, [f"{name}: {message}".removeprefix(": ") for message in messages])
    return render(request, template, {"form": form, "bad_filters": True}, status=400)


def filter_bar(request: HttpRequest, filters: type[Filters], *offered: str) -> FilterForm:
    """The offered filters, and any other that the URL sets, so that none is unseen."""
    known, values = filters.base_filters, request.GET.dict()
    choosing = {
        name: text for name, text in values.items() if isinstance(known.get(name), Flag | OneOf)
    }
    form = FilterForm(values | {name: known[name].chosen(text) for name, text in choosing.items()})
    for name in (*offered, *(name for name in known if request.GET.get(name))):
        if name == "q":
            form.fields[name] = _search_field(known[name].field)
        elif name not in form.fields:
            form.fields[name] = _bar_field(name, known[name].field)
        form.fields[name].required = False
    return form


def offer(form: FilterForm, name: str, values: Iterable[str], *, empty: str = "any") -> None:
    """Make a field a menu. What the address has stays among its choices."""
    listed = dict.fromkeys(filter(None, (*values, form.data.get(name))))
    choices = [("", empty), *((value, value) for value in listed)]
    form.fields[name].widget = forms.Select(form.fields[name].widget.attrs, choices)


def _search_field(original: forms.Field) -> forms.Field:
    hint = "Search by " + re.sub(r"^Words in (its |the )?|\.$", "", str(original.help_text))
    widget = forms.SearchInput({"placeholder": hint, "aria-label": hint})
    return forms.CharField(label="", max_length=300, widget=widget)


def _bar_field(name: str, original: forms.Field) -> forms.Field:
    field = deepcopy(original)
    field.label, field.help_text = name.replace("_", " ").capitalize(), ""
    field.widget.attrs["title"] = original.help_text
    if isinstance(field.widget, forms.Select):
        choices = [choice for choice in field.widget.choices if choice[0]]
        field.widget.choices = [("", "any"), *choices]
    return field


def csv_response(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    """A download of NAME.csv, written as `rows` yields. None, for unknown, is an empty cell."""
    disposition = content_disposition_header(True, f"{name}.csv")
    return StreamingHttpResponse(
        _csv_chunks(chain([header], rows)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


def yaml_response(name: str, text: str) -> HttpResponse:
    """A download of NAME.yaml."""
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.yaml")}
    return HttpResponse(text, content_type="application/yaml", headers=headers)


class _Echo:
    def write(self, line: str) -> str:
        return line


def _csv_chunks(rows: Iterator[Sequence[object]]) -> Iterator[str]:
    writer = csv.writer(_Echo())
    while chunk := list(islice(rows, 500)):
        yield "".join(writer.writerow(map(_inert, row)) for row in chunk)


def _inert(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS):
        return f"'{cell}"
    return cell
