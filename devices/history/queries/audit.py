"""The audit log."""

from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from devices import models
from devices.core.filters import Filters, Text, Time, containing
from devices.core.listing import Listing, Row
from devices.core.reading import Reading


class AuditEntry(Row, frozen=True):
    """One edit, or one write to a cluster."""

    id: str
    at: datetime
    actor: str
    token: str | None
    action: str
    subject: str
    cluster: str | None
    namespace: str | None
    before: Any
    after: Any
    reason: str


class AuditFilters(Filters):
    q = Text("Words in the subject, action, reason or token.", method="search")
    cluster = Text("The cluster's name at the time.", field_name="cluster_name")
    actor = Text("Who did it.", lookup_expr="iexact")
    token = Text("The token that they used: its name, alone or with its id.", method="by_token")
    action = Text("Such as slot.blank, or its start.", lookup_expr="startswith")
    subject = Text("The name of what was changed.")
    since = Time("At or after this time.", field_name="at", lookup_expr="gte")
    until = Time("Before this time.", field_name="at", lookup_expr="lt")

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text, "subject", "action", "reason", "token", "namespace"))

    def by_token(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(Q(token=text) | Q(token__startswith=f"{text} ("))


def _visible(reading: Reading) -> QuerySet[models.AuditEntry]:
    """Only administrators read of roles, and of what is in no cluster: users, tokens and teams."""
    viewer, rows = reading.viewer, models.AuditEntry.objects.all()
    if viewer.can(models.Role.ADMINISTRATOR):
        return rows
    return rows.filter(viewer.in_namespaces()).exclude(
        Q(cluster_name="") | Q(action__startswith="grant.")
    )


def _describe(_: Reading, entries: list[models.AuditEntry]) -> list[AuditEntry]:
    return [
        AuditEntry(
            id=str(row.pk),
            at=row.at,
            actor=row.actor,
            token=row.token or None,
            action=row.action,
            subject=row.subject,
            cluster=row.cluster_name or None,
            namespace=row.namespace or None,
            before=row.before,
            after=row.after,
            reason=row.reason,
        )
        for row in entries
    ]


AUDIT = Listing(
    noun="audit entry",
    row=AuditEntry,
    filters=AuditFilters,
    order=("-id",),
    visible=_visible,
    describe=_describe,
)
