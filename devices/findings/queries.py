"""Findings of every origin."""

from datetime import datetime
from functools import partial
from typing import Any, Literal, cast

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.db.models.lookups import Contains

from devices import models
from devices.access import Viewer
from devices.access.teams import team_names, with_teams_below
from devices.core.filters import (
    ClusterFilters,
    Flag,
    OneOf,
    Text,
    Time,
    as_key,
    containing,
    whether,
)
from devices.core.listing import Listing, Params, Row
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.findings import victims
from devices.findings.rules import TITLES, UNHEALTHY_WHILE_HELD, FindingKind
from devices.fleet.queries.device_search import devices_called
from devices.inventory.severity import Severity

SEVERITIES = {level.name.lower(): level for level in reversed(Severity)}
SeverityName = Literal["critical", "warning", "info"]


class Finding(Row, frozen=True):
    """Something to look at. It closes by itself. The shape of `evidence` depends on `kind`.

    `returns` counts how often it came back. With `cleared_at`, its cause has gone, but it is held
    open in case it returns again. `part_of` is the finding that tells of its cause.
    """

    id: str
    cluster: str | None
    kind: str
    severity: SeverityName
    subject: str
    message: str
    next_step: str
    evidence: Any
    repairable: bool
    node: str | None
    device_id: str | None
    slot_id: str | None
    opened_at: datetime
    closed_at: datetime | None
    returns: int
    returned_at: datetime | None
    cleared_at: datetime | None
    part_of: str | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    note: str

    @property
    def onset(self) -> datetime:
        """When its cause was first seen, where the evidence says."""
        onset = self.evidence.get("onset")
        return min(datetime.fromisoformat(onset), self.opened_at) if onset else self.opened_at


class FindingFilters(ClusterFilters):
    sorts = {"severity": "severity", "kind": "kind", "subject": "subject", "opened": "opened_at"}

    q = Text("Words in the subject, message or note.", method="search")
    state = OneOf(
        ("open", "closed", "all"), "Open ones by default; with a period, all.", method="in_state"
    )
    severity = OneOf(SEVERITIES, "How bad it is.", method="of_severity")
    kind = Text("Such as leak or double_use.", method="of_kind")
    acknowledged = Flag("Whether somebody has taken it on.", method="taken_on")
    subject = Text("The name of the slot or object.")
    node = Text("The node that it concerns.")
    device = Text("The device's name, alias or id.", method="of_device")
    team = Text("A team that it concerns, or the organisation of one.", method="of_team")
    since = Time("Those that opened, came back or closed since then.", method="after", past=True)
    until = Time("Those that opened before then.", field_name="opened_at", lookup_expr="lt")
    part_of = Text("The id of the finding that tells of their cause.")

    def narrowed(self) -> QuerySet:
        rows, asked = super().narrowed(), self.form.cleaned_data
        if not (asked["state"] or asked["since"] or asked["until"]):
            rows = rows.filter(closed_at=None)
        # A part is listed only where the finding that it belongs to is not.
        return rows.filter(Q(part_of="") | ~Exists(rows.filter(pk=OuterRef("part_of"))))

    def after(self, rows: QuerySet, _: str, moment: datetime) -> QuerySet:
        times = ("opened_at", "returned_at", "closed_at")
        return rows.filter(Q(*((f"{name}__gte", moment) for name in times), _connector=Q.OR))

    def of_team(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        viewer = self.reading.viewer
        parents = dict(models.Team.objects.values_list("name", "parent__name"))
        teams = with_teams_below({name} & set(team_names(viewer)), parents)
        owned = models.NamespaceOwner.objects.filter(
            viewer.in_namespaces(namespace="name"),
            team__name__in=teams,
            cluster=OuterRef("cluster"),
        )
        spaced = Concat(Value(" "), "name", Value(" "), output_field=TextField())
        harmed = Q(name=OuterRef("namespace")) | Q(Contains(OuterRef("namespaces"), spaced))
        over = Q(kind=FindingKind.OVER_QUOTA, subject__in=teams)
        return rows.filter(over | Exists(owned.filter(harmed)))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        words = containing(text, "subject", "message", "kind", "note", "node")
        titled = [kind for kind, title in TITLES.items() if as_key(text) in as_key(title)]
        return rows.filter(words | Q(kind__in=titled))

    def in_state(self, rows: QuerySet, _: str, state: str) -> QuerySet:
        return rows if state == "all" else whether(rows, state == "open", Q(closed_at=None))

    def of_severity(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        return rows.filter(severity=SEVERITIES[name])

    def taken_on(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return rows.filter(acknowledged_at__isnull=not wanted)

    def of_device(self, rows: QuerySet, _: str, device: str) -> QuerySet:
        return rows.filter(device_id__in=[device, *devices_called(device)])

    def of_kind(self, rows: QuerySet, _: str, kind: str) -> QuerySet:
        for name, title in TITLES.items():
            if as_key(kind) not in (name, as_key(title)):
                continue
            if name == UNHEALTHY_WHILE_HELD:
                held = Q(kind=FindingKind.UNHEALTHY_DEVICE) & ~Q(namespaces="")
                return rows.filter(Q(kind=name) | held)
            return rows.filter(kind=name)
        raise Invalid(fields={"kind": f"Give one of: {', '.join(sorted(TITLES))}."})


def _visible(reading: Reading) -> QuerySet[models.Finding]:
    viewer = reading.viewer
    within = viewer.in_clusters()
    if within and viewer.teams:  # A team's limits belong to no cluster.
        within |= Q(kind=FindingKind.OVER_QUOTA, subject__in=team_names(viewer))
    rows = models.Finding.objects.filter(within)
    own = viewer.in_namespaces()
    return rows.filter(Q(namespace="") | own) if own else rows


def _describe(reading: Reading, findings: list[models.Finding]) -> list[Finding]:
    return [_described(reading, row) for row in findings]


def _described(reading: Reading, row: models.Finding) -> Finding:
    message, evidence = row.message, row.evidence
    if "victims" in evidence:
        sees = partial(reading.viewer.can, models.Role.VIEWER, row.cluster_id)
        evidence = evidence | {"victims": victims.masked(evidence["victims"], sees)}
        message += victims.in_words(evidence["victims"])
    return Finding(
        id=row.pk,
        cluster=reading.cluster_names[row.cluster_id] if row.cluster_id else None,
        kind=row.kind,
        severity=cast(SeverityName, Severity(row.severity).name.lower()),
        subject=row.subject,
        message=message,
        next_step=row.next_step,
        evidence=evidence,
        repairable=row.closed_at is None and "plan" in row.evidence,
        node=row.node or None,
        device_id=row.device_id or None,
        slot_id=row.slot_id or None,
        opened_at=row.opened_at,
        closed_at=row.closed_at,
        returns=row.returns,
        returned_at=row.returned_at,
        cleared_at=row.cleared_at,
        part_of=row.part_of or None,
        acknowledged_at=row.acknowledged_at,
        acknowledged_by=row.acknowledged_by or None,
        note=row.note,
    )


def severity_counts(viewer: Viewer, params: Params) -> dict[str, int]:
    """How many findings match, worst first."""
    rows = FINDINGS.matching(Reading(viewer), params)
    counts = dict(rows.values_list("severity").annotate(Count("pk")).order_by())
    return {name: counts.get(level, 0) for name, level in SEVERITIES.items()}


FINDINGS = Listing(
    noun="finding",
    row=Finding,
    filters=FindingFilters,
    order=("-severity", "-opened_at", "id"),
    visible=_visible,
    describe=_describe,
)
