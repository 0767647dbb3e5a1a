"""What list pages share: filters, sorting and paging from the URL, and export as CSV."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from django import forms
from django.db.models import Model, QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from devices.errors import Invalid

PAGE_SIZE = 50
MAX_PAGE = 100_000
# Counting every row would make a page's cost grow with the fleet.
COUNT_AHEAD = 1000
FORMULA_STARTS = ("=", "+", "-", "@")

Row = TypeVar("Row")
Stored = TypeVar("Stored", bound=Model)


class FilterForm(forms.Form):
    """The fields of a filter bar, all optional. The top bar's picker sets `cluster`."""

    cluster = forms.CharField(widget=forms.HiddenInput)
    sort = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.required = False

    @property
    def chosen(self) -> dict[str, Any]:
        """The filters that are set. Raises Invalid."""
        if not self.is_valid():
            raise Invalid(fields={name: list(map(str, said)) for name, said in self.errors.items()})
        return {
            name: value
            for name, value in self.cleaned_data.items()
            if name != "sort" and value is not False and value not in ("", None, [])
        }

    @property
    def narrowed(self) -> bool:
        """Whether the bar itself has anything to clear."""
        return any(field.data for field in self.visible_fields())


def search_field(placeholder: str) -> forms.CharField:
    widget = forms.SearchInput({"placeholder": placeholder, "aria-label": placeholder})
    return forms.CharField(label="", max_length=300, widget=widget)


def choice_field(label: str, values: Iterable[str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[("", "Any"), *((v, v) for v in values)])


@dataclass
class Page(Generic[Row]):
    rows: list[Row]
    number: int
    first: int
    last: int
    total: int
    exact: bool  # if not, there are more than `total`

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def paginate(
    request: HttpRequest, rows: QuerySet[Any, Row] | Sequence[Row], size: int = PAGE_SIZE
) -> Page[Row]:
    """The page that `?page=` names. The rows must have a stable order."""
    try:
        number = min(max(int(request.GET.get("page", "1")), 1), MAX_PAGE)
    except ValueError:
        number = 1
    start = (number - 1) * size
    shown = list(rows[start : start + size])
    total, limit = start + len(shown), start + COUNT_AHEAD
    if not isinstance(rows, QuerySet):
        total, limit = len(rows), len(rows)
    elif len(shown) == size:
        total = rows.order_by()[: limit + 1].count()
    return Page(shown, number, start + 1, start + len(shown), min(total, limit), total <= limit)


def sort(
    request: HttpRequest, rows: QuerySet[Stored], columns: Mapping[str, str]
) -> QuerySet[Stored]:
    """Order by the field that `columns` gives for `?sort=KEY` or `-KEY`; ties keep their order."""
    wanted = request.GET.get("sort", "")
    if field := columns.get(wanted.removeprefix("-")):
        ties = rows.query.order_by or ["pk"]
        return rows.order_by(f"-{field}" if wanted.startswith("-") else field, *ties)
    return rows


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
