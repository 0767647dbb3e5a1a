"""Opens and closes history's rows, by comparing what is held now with the rows that are open."""

from collections.abc import Iterable, Iterator
from typing import Any

from devices.chunks import chunks
from devices.core.batch import Batch
from devices.core.bulk import Row, upsert
from devices.inventory.events import Kind
from devices.inventory.nodes import NodeFacts
from devices.inventory.quantity import format_cpu_list
from devices.inventory.slots import PINNED_CPUS, AgentState, Device, Witness
from devices.models import Gap, Holding, NodeReport
from devices.models.observed import stable_id
from devices.sources.gpus import UNKNOWN

MAX_NAME = 500  # PostgreSQL limits the size of an index entry
IDENTITY = ("place", "slot", "node", "namespace", "pod", "container")
NOBODY = dict.fromkeys(("namespace", "pod", "pod_uid", "container"), "")
BLANK = dict.fromkeys((*IDENTITY, "pod_uid", "slot_id", "device", "resource", "model", "cpus"), "")

PodName = tuple[str, str, str]  # its node, namespace and name


def follow(batch: Batch) -> None:
    departed = _departed(batch)
    places: dict[str, Iterable[Row]] = {
        device_id: _of_device(device_id, device, departed) if device else ()
        for device_id, device in batch.devices.items()
    }
    for name, facts in batch.nodes.items():
        place = stable_id(batch.cluster.name, Kind.NODES, name)
        places[place] = _of_cpus(facts, departed) if facts else ()
    for ids in chunks(places):
        _settle(batch, ids, [row | {"place": place} for place in ids for row in places[place]])
    if batch.nodes:
        _note_silences(batch)


def _departed(batch: Batch) -> set[PodName]:
    """The pods whose holdings have ended, though a node's last report still lists them.

    A deleted pod first finishes, then leaves the API server, and only then leaves the report.
    """
    slots = (slot for device in batch.devices.values() if device for slot in device.slots)
    unknown = {s.pod for slot in slots for s in slot.sightings if s.pod and not s.pod_uid}
    for facts in filter(None, batch.nodes.values()):
        unknown |= {e.name for e in facts.occupancy.admitted if e.grants and not e.pod}
    ended: set[PodName] = set()
    lasting: set[PodName] = set()
    for names in chunks(unknown):
        rows = Holding.objects.filter(cluster=batch.cluster, pod__in=names).exclude(pod_uid="")
        for node, namespace, pod, until in rows.values_list("node", "namespace", "pod", "until"):
            (ended if until else lasting).add((node, namespace, pod))
    return ended - lasting


def _of_device(device_id: str, device: Device, departed: set[PodName]) -> Iterator[Row]:
    for slot in device.slots:
        sightings = [
            seen
            for seen in slot.sightings
            if seen.pod_uid or (seen.node, seen.namespace, seen.pod) not in departed
        ]
        explained = {seen.node for seen in sightings if seen.witness != Witness.AKRI}
        for seen in sightings:
            if seen.witness != Witness.AKRI or seen.node not in explained:
                yield {
                    "slot_id": stable_id(device_id, slot.name),
                    "slot": slot.name[:MAX_NAME],
                    "device": device.name,
                    "resource": seen.resource,
                    "model": device.gpu_model,
                    "node": seen.node,
                    **{name: getattr(seen, name) for name in NOBODY},
                }


def _of_cpus(facts: NodeFacts, departed: set[PodName]) -> Iterator[Row]:
    for entry in facts.occupancy.admitted:
        if not entry.pod and (facts.name, entry.namespace, entry.name) in departed:
            continue
        for grant in entry.grants:
            if grant.cpu_ids and grant.container not in entry.exited:
                cpus = sorted(grant.cpu_ids)
                yield {
                    "slot": f"cpus {format_cpu_list(cpus)}"[:MAX_NAME],
                    "resource": PINNED_CPUS,
                    "cpus": f",{','.join(map(str, cpus))},",
                    "node": facts.name,
                    "namespace": entry.namespace,
                    "pod": entry.name,
                    "pod_uid": entry.pod.metadata.uid if entry.pod else "",
                    "container": grant.container,
                }


def _settle(batch: Batch, places: list[str], held: list[Row]) -> None:
    wanted = {tuple(row[name] for name in IDENTITY): row for row in held}
    ended = []
    standing = Holding.objects.filter(place__in=places, until=None)
    for pk, uid, model, *identity in standing.values_list("pk", "pod_uid", "model", *IDENTITY):
        row: Any = wanted.get(tuple(identity))
        # The kubelet may list a pod before we have seen it, or after it is gone: no uid then.
        if row and (uid == row["pod_uid"] or not uid or not row["pod_uid"]):
            del wanted[tuple(identity)]
            if row["pod_uid"] != uid and row["pod_uid"]:
                Holding.objects.filter(pk=pk).update(pod_uid=row["pod_uid"])
            if model in ("", UNKNOWN) and row.get("model", model) != model:
                Holding.objects.filter(pk=pk).update(model=row["model"])
        else:
            ended.append(pk)
    for ids in chunks(ended):
        Holding.objects.filter(pk__in=ids).update(until=batch.now)
    begun = [BLANK | row for row in wanted.values()]
    upsert(Holding, begun, cluster_id=batch.cluster.pk, since=batch.now)
    if ended or wanted:
        batch.topics.add("history")


def _note_silences(batch: Batch) -> None:
    """A gap begins at the agent's last heartbeat, though we notice only when its Lease ends."""
    heard = [name for name, facts in batch.nodes.items() if facts is None or facts.fresh]
    silent = [n for n, facts in batch.nodes.items() if facts and facts.agent == AgentState.SILENT]
    open_gaps = Gap.objects.filter(cluster=batch.cluster, until=None, node__in=heard)
    closed = open_gaps.update(until=batch.now)
    gaps = [
        Gap(cluster=batch.cluster, node=name, since=since)
        for names in chunks(silent)
        for name, since in NodeReport.objects.filter(
            cluster=batch.cluster, name__in=names
        ).values_list("name", "heartbeat_at")
        if since
    ]
    Gap.objects.bulk_create(gaps, ignore_conflicts=True)
    if closed or gaps:
        batch.topics.add("gaps")
