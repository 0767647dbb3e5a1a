"""Waiting workloads as one viewer may see them, and waits that are over."""

from collections import Counter
from datetime import datetime
from functools import partial

import msgspec
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from devices import models
from devices.access import Viewer
from devices.core.filters import ClusterFilters, Flag, Name, OneOf, Text, Time, containing, whether
from devices.core.labels import Labels, with_labels
from devices.core.listing import Listing, Params
from devices.core.reading import CORE, Reading, earliest
from devices.fleet.queries.workload_facts import its_team
from devices.inventory.events import Kind
from devices.topology.verdict import NEVER, NOT_NOW
from devices.waiting.rules.diagnosis import UNKNOWN, Diagnosis, Stage
from devices.waiting.rules.waits import NOT_YET, Waiting

RESTS_ON: dict[str, tuple[Kind, ...]] = {Stage.QUEUE: (Kind.QUEUED,)}  # besides nodes and pods


class WaitingFilters(ClusterFilters):
    sorts = {"name": "owner_name", "namespace": "namespace", "stage": "stage", "since": "since"}

    q = Text("Words in its namespace or name.", method="search")
    namespace = Text("Its namespace.")
    name = Name("Its name, or that of one of its pods.", method="called")
    kind = Text(
        "Its kind; `Pod` for a pod without an owner.", field_name="owner_kind", lookup_expr="iexact"
    )
    team = Text("The team that owns its namespace.", method="of_team")
    selector = Labels("Labels of one of its waiting pods.", method="labelled")
    stage = OneOf(Stage, "How far it has come.")
    outlook = OneOf((NOT_NOW, NEVER, UNKNOWN), "Whether waiting can help.")
    devices = Flag("Whether it asks for devices.", field_name="wants_devices")
    agrees = Flag("Whether the scheduler and Slotboard agree.")
    state = OneOf(
        ("waiting", "ended", "all"), "Those that still wait by default.", method="in_state"
    )
    since = Time("Those that lasted past this time.", method="after", past=True)

    def narrowed(self) -> QuerySet:
        rows = super().narrowed()
        return rows if self.form.cleaned_data["state"] else rows.filter(until=None)

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text.replace("/", " "), "namespace", "owner_name"))

    def called(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        its_pod = _waiting_pods().filter(name=name.lower())
        return rows.filter(Q(owner_name=name.lower()) | Exists(its_pod))

    def labelled(self, rows: QuerySet, _: str, selector: str) -> QuerySet:
        return rows.filter(Exists(with_labels(_waiting_pods(), selector)))

    def of_team(self, rows: QuerySet, _: str, team: str) -> QuerySet:
        owned: QuerySet = rows.alias(team=its_team())
        return owned.filter(team=team)

    def in_state(self, rows: QuerySet, _: str, state: str) -> QuerySet:
        return rows if state == "all" else whether(rows, state == "waiting", Q(until=None))

    def after(self, rows: QuerySet, _: str, moment: datetime) -> QuerySet:
        return rows.filter(Q(until=None) | Q(until__gt=moment))


def _waiting_pods() -> QuerySet[models.Pod]:
    same = {
        field: OuterRef(field) for field in ("cluster", "namespace", "owner_kind", "owner_name")
    }
    return models.Pod.objects.filter(phase="Pending", **same)


def _describe(reading: Reading, waits: list[models.WorkloadWait]) -> list[Waiting]:
    stored = models.Diagnosis.objects.in_bulk({wait.shape for wait in waits})
    diagnoses = {
        shape: msgspec.json.decode(row.body, type=Diagnosis).masked(
            partial(reading.viewer.sees, row.cluster_id)
        )
        for shape, row in stored.items()
    }
    own = models.WorkloadWait.objects.filter(pk__in=[wait.pk for wait in waits])
    teams = dict(own.annotate(team=its_team()).values_list("pk", "team"))

    def describe(wait: models.WorkloadWait) -> Waiting:
        why = diagnoses.get(wait.shape) or Diagnosis(Stage(wait.stage), "", wait.summary or NOT_YET)
        sources = () if wait.until else (*CORE, *RESTS_ON.get(wait.stage, ()))
        lapses = reading.lapses(wait.cluster_id, sources)
        return Waiting.of(
            why,
            id=wait.pk,
            cluster=reading.cluster_names[wait.cluster_id],
            namespace=wait.namespace,
            kind=wait.owner_kind,
            name=wait.owner_name,
            team=teams.get(wait.pk),
            pods=wait.pods,
            pod=wait.pod or None,
            since=wait.since,
            until=wait.until,
            seconds=max(int(((wait.until or reading.now) - wait.since).total_seconds()), 0),
            exact=wait.exact,
            stage=Stage(wait.stage),
            cause=wait.cause or None,
            outlook=wait.outlook,
            message=wait.message,
            agrees=wait.agrees,
            explained_at=stored[wait.shape].explained_at if wait.shape in stored else None,
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    return [describe(wait) for wait in waits]


WAITING = Listing(
    noun="wait",
    row=Waiting,
    filters=WaitingFilters,
    order=("since", "id"),
    visible=lambda reading: models.WorkloadWait.objects.filter(reading.viewer.in_namespaces()),
    describe=_describe,
)


def count_by_stage(viewer: Viewer, params: Params) -> Counter[str]:
    rows = WAITING.matching(Reading(viewer), params)
    return Counter(dict(rows.values_list("stage").annotate(waits=Count("*")).order_by()))
