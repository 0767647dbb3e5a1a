"""Claims, each with its life."""

from datetime import datetime
from typing import Literal

import msgspec
from django.db.models import Q, QuerySet

from devices import models
from devices.access import Viewer
from devices.core.filters import (
    ClusterFilters,
    Flag,
    OneOf,
    PodUid,
    Text,
    containing,
    or_few,
    whether,
)
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.fleet.queries.nodes import Node
from devices.fleet.queries.snapshots import snapshots
from devices.models import ClaimState, Termination
from devices.simulations.rules.results import Placed, given


class ClaimStep(Row, frozen=True):
    at: datetime
    event: Literal["assumed", "bound", "confirmed", "released"]
    node: str
    termination_type: Termination | None
    detail: str


class Claim(Row, frozen=True):
    """A pod's place on a node. A `late` claim had ended, and its pod turned up after all.

    `numa_nodes` are a prediction until it is confirmed.
    """

    id: str
    cluster: str
    namespace: str
    pod: str
    uid: str
    node: str
    state: ClaimState
    termination_type: Termination | None
    resources: dict[str, int]
    numa_nodes: list[int]
    by_extender: bool
    late: bool
    assumed_at: datetime
    deadline: datetime | None
    confirmed_at: datetime | None
    released_at: datetime | None
    life: list[ClaimStep]


class ClaimFilters(ClusterFilters):
    sorts = {"pod": "pod", "node": "node", "assumed": "assumed_at"}

    q = Text("Words in its pod's name, namespace or node.", method="search")
    pod = Text("The pod's name, or NAMESPACE/NAME.")
    namespace = Text("The pod's namespace.")
    uid = PodUid("The pod's UID.")
    node = Text("The node's name.")
    state = OneOf(ClaimState.values, "Its state.")
    open = Flag("Whether it is assumed or confirmed.", method="is_open")
    termination_type = OneOf(Termination.values, "How it ended.", method="ended_as")

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text.replace("/", " "), "pod", "namespace", "node"))

    def ended_as(self, rows: QuerySet, _: str, termination: str) -> QuerySet:
        ended = models.Claim.objects.filter(state=ClaimState.RELEASED, termination_type=termination)
        ids = ended.values_list("pk", flat=True)
        return rows.filter(or_few(Q(termination_type=termination), ids))

    def is_open(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return whether(rows, not wanted, Q(state=ClaimState.RELEASED))


def reserved_on(viewer: Viewer, node: Node) -> list[tuple[str | None, Placed]]:
    """What the node's assumed pods are predicted to get, with the names that the viewer may see."""
    if not any(counts.reserved for counts in node.resources.values()):
        return []
    reading = Reading(viewer)
    cluster_id = next(pk for pk, name in reading.cluster_names.items() if name == node.cluster)
    return [
        (tenant.name if viewer.sees(cluster_id, tenant.namespace) else None, given(tenant.grants))
        for snapshot in snapshots(reading, cluster_id, [node.name])
        for tenant in snapshot.tenants
        if tenant.assumed and not snapshot.estimate
    ]


def _describe(reading: Reading, claims: list[models.Claim]) -> list[Claim]:
    return [
        Claim(
            id=claim.pk,
            cluster=reading.cluster_names[claim.cluster_id],
            namespace=claim.namespace,
            pod=claim.pod,
            uid=claim.uid,
            node=claim.node,
            state=ClaimState(claim.state),
            termination_type=Termination(claim.termination_type) if not claim.open else None,
            resources=claim.resources,
            numa_nodes=claim.numa_nodes,
            by_extender=claim.by_extender,
            late=claim.revived_at is not None,
            assumed_at=claim.assumed_at,
            deadline=claim.deadline,
            confirmed_at=claim.confirmed_at,
            released_at=claim.released_at,
            life=msgspec.convert(claim.life, list[ClaimStep]),
        )
        for claim in claims
    ]


def _visible(reading: Reading) -> QuerySet[models.Claim]:
    return models.Claim.objects.filter(reading.viewer.in_namespaces()).defer("assumed_pod")


CLAIMS = Listing(
    noun="claim",
    row=Claim,
    filters=ClaimFilters,
    order=("-assumed_at", "id"),
    visible=_visible,
    describe=_describe,
)
