"""Pods, and workloads: the pods of one owner taken together."""

import re
from collections import Counter
from datetime import datetime
from operator import itemgetter
from typing import Any

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from devices import models
from devices.access.teams import owning_teams
from devices.chunks import grouped
from devices.core.filters import (
    FEW,
    ClusterFilters,
    Flag,
    Name,
    OneOf,
    PodUid,
    Text,
    containing,
    or_few,
    whether,
    words_of,
)
from devices.core.labels import Labels
from devices.core.listing import Listing, Row
from devices.core.reading import Reading, earliest
from devices.fleet.queries.device_search import devices_called
from devices.fleet.queries.gpus import held_by_pods, held_by_workloads, holding, model_meant
from devices.fleet.queries.workload_facts import (
    OWNER,
    LatestWait,
    claimed_by,
    gpu_use_of,
    latest_waits,
)
from devices.inventory.events import Kind
from devices.models.observed import stable_id

PHASES = ("Pending", "Running", "Succeeded", "Failed", "Unknown")


class Pod(Row, frozen=True):
    """`requests` are for extended resources. What it holds is known through the agent, or DRA."""

    id: str
    uid: str
    name: str
    namespace: str
    cluster: str
    node: str | None
    owner_kind: str
    owner_name: str
    phase: str
    reason: str
    created_at: datetime | None
    requests: dict[str, int]
    resource_claims: list[str]
    gpus: dict[str, float]
    devices: dict[str, list[str]]
    cpu_ids: list[int]
    memory: dict[str, int]
    numa_nodes: list[int]
    misaligned: bool
    stale: bool
    last_seen: datetime | None


class Workload(Row, frozen=True):
    """`phases` and `reasons` count pods.

    `requests` adds up those that have not finished, and `claimed` their DRA devices by class.
    `gpus` are those that they hold, by model and in whole GPUs.
    `gpu_percent` is the mean use of their GPUs, and null unless that of each is known.
    """

    kind: str
    name: str
    namespace: str
    cluster: str
    team: str | None
    created_at: datetime | None
    wait: LatestWait | None
    claimed: dict[str, int]
    gpus: dict[str, float]
    gpu_percent: int | None
    pods: int
    phases: dict[str, int]
    reasons: dict[str, int]
    requests: dict[str, int]
    misaligned: int
    stale: bool
    last_seen: datetime | None


def _assigned(**what: Any) -> Q:
    """A filter for the pods that hold `what`."""
    ids = models.Assignment.objects.filter(**what).values_list("pod_id", flat=True)
    return or_few(Q(Exists(ids.filter(pod_id=OuterRef("pk")))), ids)


def _misaligned() -> QuerySet:
    return models.Assignment.objects.filter(misaligned=True).values("pod_id")


class CommonFilters(ClusterFilters):
    namespace = Text("Its namespace.")
    node = Text("A pod's node.", method="on_node")
    selector = Labels("A pod's labels, as `kubectl -l` takes them.")
    phase = OneOf(PHASES, "A pod's phase.")
    reason = Text("Why a pod failed, such as TopologyAffinityError.")
    resource = Text(
        "An extended resource that a pod requests, or the driver of a DRA device that it has.",
        method="requesting",
    )
    model = Text("The model of a GPU that a pod holds.", method="holding_model")
    devices = Flag("Whether a pod requests devices, or holds anything pinned.", method="equipped")
    misaligned = Flag("Whether a pod is split across NUMA nodes.", method="split")
    q = Text(
        "Words in its namespace, name or ResourceClaims, or the id of a device that it holds.",
        method="search",
    )

    def on_node(self, rows: QuerySet, _: str, node: str) -> QuerySet:
        # Beside a phase, SQLite would otherwise read all the pods in that phase.
        return rows.filter(pk__in=models.Pod.objects.filter(node=node).values("pk"))

    def requesting(self, rows: QuerySet, _: str, resource: str) -> QuerySet:
        holding = _assigned(devices__has_key=resource)
        return rows.filter(Q(requests__has_key=resource) | holding, wants_devices=True)

    def holding_model(self, rows: QuerySet, _: str, model: str) -> QuerySet:
        return rows.filter(holding(model_meant(self.reading, model)), wants_devices=True)

    def equipped(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return whether(rows, wanted, Q(wants_devices=True) | _assigned(devices={}))

    def split(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return whether(rows, wanted, Q(pk__in=_misaligned()))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        holders = models.Sighting.objects.filter(slot__device__in=devices_called(text))
        clusters = self.reading.cluster_names
        held = [
            stable_id(clusters[cluster], Kind.PODS, uid)
            for cluster, uid in holders.filter(cluster__in=clusters).values_list(
                "cluster", "pod_uid"
            )
        ]
        text = text.replace("/", " ")
        claimants = models.Pod.objects.exclude(claims="").filter(containing(text, "claims"))
        held += claimants.values_list("pk", flat=True)[:FEW]
        found = models.Pod.objects.filter(*(Q(search__contains=w) for w in words_of(text)))
        ids = found.values_list("pk", flat=True)
        return rows.filter(or_few(containing(text, "namespace", "name"), ids) | Q(pk__in=held))


class PodFilters(CommonFilters):
    sorts = {"name": "name", "phase": "phase", "node": "node", "created": "created_at"}

    name = Name("The pod's name.")
    uid = PodUid("The pod's uid.")
    claim = Text("The name of a ResourceClaim that it uses.", method="claiming")
    owner_kind = Text("Its owner's kind; `Pod` for a pod without one.")
    owner_name = Text("Its owner's name.")

    def claiming(self, rows: QuerySet, _: str, claim: str) -> QuerySet:
        return rows.exclude(claims="").filter(claims__regex=f"(^| ){re.escape(claim.lower())}( |$)")


class WorkloadFilters(CommonFilters):
    sorts = {"name": "owner_name", "kind": "owner_kind", "namespace": "namespace"}

    kind = Text("The owner's kind; `Pod` for a pod without one.", field_name="owner_kind")
    name = Name("The owner's name.", field_name="owner_name")


def _visible(reading: Reading) -> QuerySet[models.Pod]:
    return models.Pod.objects.filter(reading.viewer.in_namespaces())


def _describe_pods(reading: Reading, pods: list[models.Pod]) -> list[Pod]:
    stored = models.Assignment.objects.filter(pod_id__in=[pod.pk for pod in pods])
    assignments = {assignment.pod_id: assignment for assignment in stored}
    gpus = held_by_pods(pods)

    def describe(pod: models.Pod) -> Pod:
        held = assignments.get(pod.pk)
        lapses = reading.lapses(pod.cluster_id)
        return Pod(
            id=pod.pk,
            uid=pod.uid,
            name=pod.name,
            namespace=pod.namespace,
            cluster=reading.cluster_names[pod.cluster_id],
            node=pod.node or None,
            owner_kind=pod.owner_kind,
            owner_name=pod.owner_name,
            phase=pod.phase,
            reason=pod.reason,
            created_at=pod.created_at,
            requests=pod.requests,
            resource_claims=pod.claims.split(),
            gpus=gpus.get(pod.uid, {}),
            devices=held.devices if held else {},
            cpu_ids=held.cpu_ids if held else [],
            memory=held.memory if held else {},
            numa_nodes=held.numa_nodes if held else [],
            misaligned=held.misaligned if held else False,
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    return [describe(pod) for pod in pods]


def _describe_workloads(reading: Reading, owners: list[Any]) -> list[Workload]:
    """Filters choose workloads; the counts are always of all their pods."""
    pods = _visible(reading).filter(
        namespace__in={owner.namespace for owner in owners},
        owner_name__in={owner.owner_name for owner in owners},
    )
    # Apart, each is answered from an index. Together, they would read every pod's row.
    statuses = _tally(pods, "phase", "reason", oldest=Min("created_at"))
    asking = _tally(pods.filter(wants_devices=True, finished=False), "requests")
    split = _tally(pods.filter(pk__in=_misaligned()))
    waits, claimed, use = latest_waits(reading, owners), claimed_by(pods), gpu_use_of(reading, pods)
    gpus = held_by_workloads(owners, pods)
    teams = owning_teams(owner.namespace for owner in owners)

    def describe(owner: Any) -> Workload:
        phases, reasons, requests = Counter[str](), Counter[str](), Counter[str]()
        for group in statuses.get(owner, ()):
            phases[group["phase"]] += group["pods"]
            if group["reason"]:
                reasons[group["reason"]] += group["pods"]
        for group in asking.get(owner, ()):
            requests.update({name: n * group["pods"] for name, n in group["requests"].items()})
        lapses = reading.lapses(owner.cluster_id)
        return Workload(
            kind=owner.owner_kind,
            name=owner.owner_name,
            namespace=owner.namespace,
            cluster=reading.cluster_names[owner.cluster_id],
            team=teams.get((owner.cluster_id, owner.namespace)),
            created_at=earliest(group["oldest"] for group in statuses.get(owner, ())),
            wait=waits.get(owner),
            claimed=dict(sorted(claimed.get(owner, {}).items())),
            gpus=gpus.get(owner, {}),
            gpu_percent=use.get(owner),
            pods=phases.total(),
            phases=dict(sorted(phases.items())),
            reasons=dict(sorted(reasons.items())),
            requests=dict(sorted(requests.items())),
            misaligned=sum(group["pods"] for group in split.get(owner, ())),
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    return [describe(owner) for owner in owners]


def _tally(pods: QuerySet, *fields: str, **more: Any) -> dict[Any, list[Any]]:
    """By owner, how many `pods` have each combination of the fields."""
    groups = pods.values(*OWNER, *fields).annotate(pods=Count("*"), **more)
    return grouped(groups, itemgetter(*OWNER))


PODS = Listing(
    noun="pod",
    row=Pod,
    filters=PodFilters,
    order=(*OWNER, "name", "id"),
    visible=lambda reading: _visible(reading).defer("body"),
    describe=_describe_pods,
)
WORKLOADS = Listing(
    noun="workload",
    row=Workload,
    filters=WorkloadFilters,
    order=OWNER,
    visible=lambda reading: _visible(reading).values_list(*OWNER, named=True).distinct(),
    describe=_describe_workloads,
    key="owner_name",
)
