"""Which objects come from files."""

from datetime import datetime

from django.db.models import QuerySet

from devices import models
from devices.core.filters import Filters, OneOf, Text
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.files.rules.documents import KINDS
from devices.models.observed import stable_id


class AppliedObject(Row, frozen=True):
    """An object that a file states. Only one that an apply has `made` is ever pruned."""

    id: str
    kind: str
    title: str
    file: str
    set: str
    made: bool
    applied_by: str
    applied_at: datetime


class AppliedFilters(Filters):
    kind = OneOf(KINDS, "Its document's kind.")
    file = Text("Its file's name.")
    set = Text("Its set of files.")


def id_of(kind: str, *name: str | None) -> str:
    return stable_id(kind, *(part or "" for part in name))


def _visible(reading: Reading) -> QuerySet[models.AppliedObject]:
    rows = models.AppliedObject.objects
    return rows.all() if reading.viewer.can(models.Role.ADMINISTRATOR) else rows.none()


def _describe(_: Reading, rows: list[models.AppliedObject]) -> list[AppliedObject]:
    return [
        AppliedObject(
            r.pk, r.kind, r.title, r.file, r.set, bool(r.made), r.applied_by, r.applied_at
        )
        for r in rows
    ]


APPLIED = Listing(
    noun="object",
    row=AppliedObject,
    filters=AppliedFilters,
    order=("title", "id"),
    visible=_visible,
    describe=_describe,
)
