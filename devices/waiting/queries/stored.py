"""A stored cluster, as the census asks about it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec
from django.db.models import Q

from devices import models
from devices.access.teams import owning_teams_in
from devices.admissions.services import ORIGIN as REFUSALS
from devices.core.reading import Reading
from devices.fleet.queries.scheduling import stored_cluster, stored_objects
from devices.inventory import dra
from devices.inventory.akri import RESOURCE_PREFIX, Instance
from devices.inventory.events import Kind
from devices.inventory.objects import Node, Pod
from devices.inventory.rejections import SMT_ERROR, TOPOLOGY_ERROR
from devices.models.observed import stable_id
from devices.scheduler.cluster import Cluster
from devices.scheduler.quota import Shortfall
from devices.teams.queries.effects import effect
from devices.topology.verdict import PodName
from devices.utilisation.queries import IDLE_GPUS
from devices.waiting.rules.facts import Denial, Rejected
from devices.waiting.rules.surroundings import Held
from devices.waiting.rules.waiters import Workload

T = TypeVar("T")


class StoredFacts:
    """See `Facts`. The reading must be of every namespace."""

    def __init__(self, reading: Reading, cluster_id: int) -> None:
        self._reading, self._id, self.now = reading, cluster_id, reading.now
        self._name = reading.cluster_names[cluster_id]
        self._pods = models.Pod.objects.filter(cluster=cluster_id)

    def key(self, text: str) -> str:
        return stable_id(self._name, text)

    def cluster(self) -> Cluster:
        return stored_cluster(self._reading, self._id)

    def objects(self, shape: type[T]) -> list[T] | None:
        return stored_objects(self._reading, self._id, shape)

    def pending(self) -> Iterator[Pod]:
        rows = self._pods.filter(phase="Pending").order_by("created_at", "name")
        return map(msgspec.json.Decoder(Pod).decode, rows.values_list("body", flat=True))

    def rejected(self) -> Iterator[Rejected]:
        standing = models.Finding.objects.filter(cluster=self._id, origin=REFUSALS, closed_at=None)
        for finding in standing.order_by("-opened_at"):
            evidence = finding.evidence
            if evidence["reason"] in (TOPOLOGY_ERROR, SMT_ERROR) and evidence["per_minute"]:
                key = stable_id(self._name, Kind.PODS, evidence["latest_uid"])
                if row := self._pods.filter(pk=key).first():
                    yield Rejected(row.parsed, finding.opened_at)

    def denials(self) -> Iterator[Denial]:
        for row in models.Denial.objects.filter(cluster=self._id):
            refused = row.namespace, row.owner_kind, row.owner_name
            yield Denial(refused, row.last_at, row.last_at, row.message, by_team=True)

    def newest_pod(self, owners: Sequence[Workload], phases: Sequence[str] = ()) -> Pod | None:
        either = (Q(namespace=space, owner_kind=kind, owner_name=n) for space, kind, n in owners)
        rows = self._pods.filter(
            Q(*either, _connector=Q.OR), Q(phase__in=phases) if phases else Q()
        )
        newest = rows.order_by("-created_at").first()
        return newest.parsed if newest else None

    def node(self, name: str) -> Node | None:
        row = models.Node.objects.filter(cluster=self._id, name=name).first()
        return row.parsed if row else None

    def claims_of(self, pod: Pod) -> list[dra.ResourceClaim]:
        rows = models.ResourceClaim.objects.filter(
            cluster=self._id, namespace=pod.metadata.namespace, name__in=pod.claim_names
        )
        return [row.parsed for row in rows]

    def holders(self, resource: str) -> list[Held]:
        bound = self._pods.filter(wants_devices=True, finished=False).exclude(node="")
        rows = bound.filter(requests__has_key=resource)
        return [
            Held(PodName(namespace, name), node, requests[resource])
            for namespace, name, node, requests in rows.values_list(
                "namespace", "name", "node", "requests"
            )
        ]

    def instances(self, resource: str) -> list[Instance]:
        name = resource.removeprefix(RESOURCE_PREFIX)
        rows = models.DeviceInstance.objects.filter(Q(name=name) | Q(configuration=name))
        return [row.parsed for row in rows.filter(cluster=self._id).order_by("name")]

    def teams(self) -> dict[str, str]:
        return owning_teams_in(self._id)

    def team_shortfalls(self, pod: Pod) -> list[Shortfall]:
        team = effect(self._reading.viewer, self._id, pod.metadata.namespace, pod.spec)
        limits = team.limits if team and team.mode == models.Mode.ENFORCE else ()
        return [
            Shortfall(f"team {each.team}", each.resource, each.limit, each.used, each.requested)
            for each in limits
            if each.exceeded
        ]

    def idle(self) -> dict[PodName, datetime]:
        idle = IDLE_GPUS.visible(self._reading).filter(cluster=self._id).order_by("-since")
        return {PodName(*name): at for *name, at in idle.values_list("namespace", "pod", "since")}
