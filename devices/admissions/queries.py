"""What a kubelet would do with a pod, and the pods that kubelets have refused."""

from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from django.db.models import QuerySet

from devices import models
from devices.access import Viewer
from devices.admissions.rules import judge
from devices.core.filters import ClusterFilters, Flag, Text
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.fleet.queries.akri_slots import slots_for
from devices.fleet.queries.scheduling import served_by_dra, stored_cluster, stored_objects
from devices.fleet.queries.snapshots import named_node, snapshots
from devices.inventory.networks import NetworkAttachmentDefinition
from devices.manifests.workloads import read_workload
from devices.scheduler.evictions import destinations
from devices.topology import Verdict
from devices.topology.verdict import Remedy, move


class Rejection(Row, frozen=True):
    """`explanation` is as of the refusal if `witnessed`, and otherwise as of when we learnt of it.

    `agrees` says whether it matches the kubelet's reason, or is null if they cannot be compared.
    """

    id: str
    cluster: str
    namespace: str
    pod: str
    uid: str
    owner_kind: str
    owner_name: str
    node: str
    reason: str
    message: str
    at: datetime
    witnessed: bool
    agrees: bool | None
    explanation: Verdict | None


class RejectionFilters(ClusterFilters):
    namespace = Text("The pod's namespace.")
    pod = Text("The pod's name.")
    uid = Text("The pod's UID.")
    owner_name = Text("The name of the pod's workload.")
    node = Text("The node that refused it.")
    reason = Text("The kubelet's reason, such as TopologyAffinityError.")
    agrees = Flag("Whether our verdict matched the kubelet's.")


def _visible(reading: Reading) -> QuerySet[models.Rejection]:
    return models.Rejection.objects.filter(reading.viewer.in_namespaces()).select_related(
        "explanation"
    )


def _describe(reading: Reading, rows: list[models.Rejection]) -> list[Rejection]:
    def explanation(row: models.Rejection) -> Verdict | None:
        if row.explanation is None:
            return None
        verdict = msgspec.json.decode(row.explanation.body, type=Verdict)
        return verdict.offered().masked(partial(reading.viewer.sees, row.cluster_id))

    stored = [
        name for name in Rejection.__struct_fields__ if name not in ("cluster", "explanation")
    ]
    return [
        Rejection(
            **{name: getattr(row, name) for name in stored},
            cluster=reading.cluster_names[row.cluster_id],
            explanation=explanation(row),
        )
        for row in rows
    ]


REJECTIONS = Listing(
    noun="rejection",
    row=Rejection,
    filters=RejectionFilters,
    order=("-at", "id"),
    visible=_visible,
    describe=_describe,
)


def verdict_on(viewer: Viewer, cluster: str, node: str, pod: Any, workload: str = "") -> Verdict:
    """What a node's kubelet would do with a manifest now. Raises Invalid or Ambiguous."""
    try:
        reading, manifest = Reading(viewer), read_workload(pod, workload)
    except Invalid as error:
        raise Invalid(fields={"pod": error.detail}) from None
    found = named_node(reading, cluster, node)
    for snapshot in snapshots(reading, found.cluster_id, [found.name]):
        verdict = judge(
            snapshot,
            manifest,
            by_dra=served_by_dra(found.cluster_id),
            slots=slots_for(found.cluster_id, [each.pod for each in manifest]),
            networks=partial(_networks, reading, found.cluster_id),
        )
        verdict = with_destinations(reading, found.cluster_id, found.name, verdict)
        return verdict.offered().masked(partial(viewer.sees, found.cluster_id))
    raise Invalid(fields={"node": f"{found.name} has just left the cluster."})


def _networks(reading: Reading, cluster_id: int) -> list[NetworkAttachmentDefinition]:
    stored = stored_objects(reading, cluster_id, NetworkAttachmentDefinition) or ()
    return [each for each in stored if reading.viewer.sees(cluster_id, each.metadata.namespace)]


def with_destinations(reading: Reading, cluster_id: int, node: str, verdict: Verdict) -> Verdict:
    """With where the pods of its move could go now. Only a move makes it read the cluster."""

    def resolved(remedy: Remedy) -> Remedy:
        names = [(pod.namespace, pod.name) for pod in remedy.pods]
        found = destinations(stored_cluster(reading, cluster_id), node, names)
        return move(remedy.pods, remedy.fewest, found)

    return verdict.advising(tuple(resolved(r) if r.pods else r for r in verdict.remedies))
