"""Notes how pods ended and which devices left, and tells the health check what to look at."""

from collections import defaultdict
from typing import Any

from devices.chunks import chunks
from devices.core.batch import Batch
from devices.core.bulk import upsert
from devices.core.mirror import COVERS, delete, differing
from devices.health.queries.evidence import scope_of
from devices.health.rules.endings import ending_of, looped_at
from devices.inventory.nodes import NodeFacts
from devices.inventory.slots import DeviceSource
from devices.models import FormerDevice, Holding, NodeHealth

_KEPT = ("id", "source", "key", "name", "resource", "node", "numa_nodes", "properties", "search")


def follow(batch: Batch) -> None:
    _note_departures(batch)
    _mark(batch, {*_note_endings(batch), *_note_crash_loops(batch), *_nodes_of_dra_changes(batch)})


def _note_departures(batch: Batch) -> None:
    rows = {row.pk: {name: getattr(row, name) for name in _KEPT} for row in batch.departed}
    upsert(FormerDevice, list(rows.values()), cluster_id=batch.cluster.pk, gone_at=batch.now)
    if batch.arrived and FormerDevice.objects.exists():
        delete(FormerDevice, batch.arrived)


def _note_endings(batch: Batch) -> set[str]:
    """The first word on a pod's end stands. Returns the nodes on which one crashed."""
    over = (*batch.removed_pods, *(pod for pod in batch.pods if pod.finished))
    pods = {pod.metadata.uid: pod for pod in over if pod.spec.node_name}
    alike: defaultdict[tuple[str, str, bool], list[int]] = defaultdict(list)
    crashed_on = set()
    for names in chunks({pod.metadata.name for pod in pods.values()}):
        held = Holding.objects.filter(pod__in=names, ending="").exclude(slot_id="")
        for pk, uid in held.values_list("pk", "pod_uid"):
            if pod := pods.get(uid):
                ending = ending_of(pod)
                alike["/".join(pod.owner), *ending].append(pk)
                crashed_on |= {pod.spec.node_name} if ending.crashed else set()
    for (workload, text, crashed), ids in alike.items():
        for some in chunks(ids):
            Holding.objects.filter(pk__in=some).update(
                workload=workload, ending=text, crashed=crashed
            )
    return crashed_on


def _note_crash_loops(batch: Batch) -> set[str]:
    """Returns the nodes on which a container has crashed again."""
    nodes = set()
    for pod in batch.pods:
        if at := looped_at(pod):
            held = Holding.objects.filter(pod=pod.metadata.name, pod_uid=pod.metadata.uid)
            if held.exclude(slot_id="").exclude(looped_at=at).update(looped_at=at):
                nodes.add(pod.spec.node_name)
    return nodes


def _nodes_of_dra_changes(batch: Batch) -> set[str]:
    changed = (d for pk, d in batch.devices.items() if d and f"device:{pk}" in batch.topics)
    return {
        *(row.node for row in batch.departed if row.source == DeviceSource.DRA),
        *("" if d.shared else "".join(d.nodes) for d in changed if d.source == DeviceSource.DRA),
    }


def _mark(batch: Batch, surely: set[str]) -> None:
    """Most changes on a sound node are pods that come and go, and those call for no check."""
    cluster = batch.cluster
    stamps = {"cluster_id": cluster.pk, "due_at": batch.now}
    for names in chunks(batch.nodes):
        rows = [
            {"id": scope_of(cluster, name), "node": name, COVERS: _symptoms(batch.nodes[name])}
            for name in names
        ]
        stored = NodeHealth.objects.filter(pk__in=[row["id"] for row in rows], troubled=False)
        upsert(NodeHealth, differing(rows, dict(stored.values_list("id", "digest"))), **stamps)
    upsert(NodeHealth, [{"id": scope_of(cluster, name), "node": name} for name in surely], **stamps)


def _symptoms(facts: NodeFacts | None) -> Any:
    if facts is None:
        return None
    node, devices = facts.node, facts.report.devices if facts.report else ()
    failed = [each for pod in facts.pods for each in pod.status.unhealthy_devices()]
    return node.status, node.spec, node.metadata, facts.agent, devices, failed
