"""Rebuilds all that follows from a node's status, report and pods."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter

from django.db.models import F
from msgspec.structs import asdict, replace

from devices import topology
from devices.chunks import grouped
from devices.core.batch import Batch
from devices.core.bulk import Row
from devices.core.mirror import mirror
from devices.fleet.queries.dra_facts import local_facts
from devices.fleet.queries.facts import node_facts
from devices.inventory import akri
from devices.inventory.events import Kind
from devices.inventory.grants import PodGrants
from devices.inventory.nodes import NodeFacts
from devices.inventory.places import pool_of
from devices.inventory.quantity import MAX_CPU_ID, is_extended
from devices.inventory.report import Report
from devices.inventory.slots import PINNED_CPUS, Counts, DeviceSource
from devices.inventory.zones import NodeResourceTopology
from devices.models import Assignment, Device, GpuCount, Node, NodeResource, NumaNode
from devices.models.derived import GPU_COUNTS
from devices.models.observed import stable_id
from devices.observe import instances, slots
from devices.observe.kinds import Dependent
from devices.sources import counts, gpus, hardware, plugin
from devices.sources.dra.local import Local

MAX_COUNT = 2**53  # what a column, and a JSON reader, can hold


def project(batch: Batch, names: dict[str, str]) -> list[Dependent]:
    """`names` are by node id."""
    cluster = batch.cluster
    known = node_facts(cluster.pk, names.values())
    present = {node_id: known[name] for node_id, name in names.items() if name in known}
    batch.nodes |= {name: known.get(name) for name in names.values()}
    batch.topics |= {"nodes", *(f"node:{name}" for name in names.values())}

    rows: defaultdict[type, list[Row]] = defaultdict(list)
    reserved, dra = {}, local_facts(cluster.pk, list(known))
    for node_id, facts in present.items():
        if facts.fresh:
            batch.snapshots[facts.name] = topology.observed(facts)
        snapshot = batch.snapshots.get(facts.name)
        reserved[facts.name] = snapshot.reserved if snapshot else set()
        units = counts.units_of(facts, reserved[facts.name])
        local = dra[facts.name]
        zones = _zones(facts.zones) if facts.zones else _numa_nodes(facts, units)
        for model, own in (
            (NodeResource, [*_resources(facts, units, snapshot), *_drivers(local)]),
            (NumaNode, _with_drivers(zones, local, facts)),
            (Assignment, _assignments(cluster.name, facts, local)),
        ):
            place = {"cluster_id": cluster.pk, "node_id": node_id}
            rows[model] += (row | place | {"id": stable_id(node_id, row["id"])} for row in own)
    _update_nodes(present)
    for model in (NodeResource, NumaNode, Assignment):
        written, gone = mirror(model, {"node__in": present}, rows[model])
        if model is Assignment and (written or gone):
            batch.topics.add("workloads")
    mirror(GpuCount, {"origin__in": names}, _gpu_counts(rows[NodeResource]))

    of_plugins = Device.objects.filter(cluster=cluster, source=DeviceSource.PLUGIN)
    stored = set(of_plugins.filter(node__in=names.values()).values_list("id", flat=True))
    devices = {
        stable_id(cluster.name, device.source, device.key): device
        for facts in present.values()
        for device in plugin.devices_of(facts, reserved[facts.name])
    }
    slots.store(batch, stored | devices.keys(), devices)
    held = {
        row["resource"].removeprefix(akri.RESOURCE_PREFIX)
        for row in rows[NodeResource]
        if row["source"] == DeviceSource.AKRI and row["held"]
    }
    return instances.seen_from(batch, list(names.values()), held)


def _update_nodes(present: dict[str, NodeFacts]) -> None:
    alike: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for node_id, facts in present.items():
        settings = facts.report.settings if facts.report else None
        policy, scope = facts.zones.policy() if facts.zones else ("", "")
        if settings:
            policy, scope = settings.topology_manager_policy, settings.topology_manager_scope
        alike[facts.agent, policy, scope, pool_of(facts.node.metadata.labels)].append(node_id)
    for (agent, policy, scope, pool), ids in alike.items():
        Node.objects.filter(pk__in=ids).update(
            agent=agent,
            pool=pool,
            topology_policy=policy,
            topology_scope=scope,
            generation=F("generation") + 1,
        )


def _resources(
    facts: NodeFacts, units: counts.Units, snapshot: topology.Snapshot | None
) -> Iterator[Row]:
    totals = counts.node_counts(facts, units)
    asked = {name: "cpu" if name == PINNED_CPUS else name for name in totals}
    free = {asked[name]: count.free or 0 for name, count in totals.items()}
    requests = {name: topology.largest_request(snapshot, name) for name in free} if snapshot else {}
    stranded = topology.stranded(snapshot, free, requests) if snapshot else {}
    models = gpus.of_node(facts)
    for resource, count in totals.items():
        gpu = models.get(resource, gpus.Gpu("", 0))
        largest = requests.get(asked[resource])
        yield {
            "id": resource,
            "resource": resource,
            "source": plugin.source_of(resource).value,
            "model": hardware.summary(
                hardware.gpu_properties(resource, facts.node.metadata.labels)
            ),
            "gpu_model": gpu.model,
            "gpus": gpu.gpus,
            **{name: n and max(0, min(n, MAX_COUNT)) for name, n in asdict(count).items()},
            "largest_request": largest and min(largest, count.free or 0, MAX_COUNT),
            "stranded": stranded.get(asked[resource]),
        }


def _gpu_counts(resources: list[Row]) -> Iterator[Row]:
    of_gpus = (row for row in resources if row["gpu_model"])
    for (node_id, model), own in grouped(of_gpus, itemgetter("node_id", "gpu_model")).items():
        sums = dict.fromkeys(GPU_COUNTS, 0.0)
        for row in own:
            rest = max(row["healthy"] - row["held"] - row["reserved"], 0)
            units = row | {"unhealthy": row["total"] - row["healthy"]}
            units["unknown"] = rest if row["free"] is None else 0
            for name in sums:
                sums[name] += (units[name] or 0) * row["gpus"]
        place = {"cluster_id": own[0]["cluster_id"], "origin": node_id, "node_id": node_id}
        kind = {"source": DeviceSource.PLUGIN.value, "model": model}
        yield {"id": stable_id(node_id, model), **place, **kind, **sums}


def _drivers(local: Local) -> Iterator[Row]:
    """The topology manager does not see DRA's devices, so it strands none."""
    for driver, count in local.counts().items():
        row: Row = {"id": driver, "resource": driver, "source": DeviceSource.DRA.value, "model": ""}
        row |= {"gpu_model": "", "gpus": 0}
        yield row | asdict(count) | {"largest_request": count.free, "stranded": 0}


def _with_drivers(zones: Iterator[Row], local: Local, facts: NodeFacts) -> Iterator[Row]:
    """Where no agent describes the NUMA nodes, the devices' attributes tell of some."""
    rows = {row["number"]: row for row in zones}
    if not (facts.report and facts.report.numa_nodes):
        for number in local.numa_nodes() - rows.keys():
            unknown: Row = {"cpus": None, "memory_bytes": None, "resources": {}}
            rows[number] = {"id": number, "number": number, **unknown}
    for number, row in rows.items():
        row["resources"] |= {name: asdict(count) for name, count in local.counts(number).items()}
        yield row


def _numa_nodes(facts: NodeFacts, units: counts.Units) -> Iterator[Row]:
    report = facts.report or Report()
    cpus = Counter(cpu.numa_node for cpu in report.cpus)
    for numa in report.numa_nodes:
        local = counts.numa_counts(units, numa.id, facts.fresh)
        yield {
            "id": numa.id,
            "number": numa.id,
            "cpus": cpus[numa.id],
            "memory_bytes": numa.memory_bytes and max(0, min(numa.memory_bytes, MAX_COUNT)),
            "resources": {resource: asdict(count) for resource, count in local.items()},
        }


def _zones(exported: NodeResourceTopology) -> Iterator[Row]:
    for number, own in exported.supplies().items():
        local = {
            PINNED_CPUS if name == "cpu" else name: Counts(
                s.capacity, s.allocatable, s.held, s.available
            )
            for name, s in own.items()
            if s.allocatable or (s.capacity and is_extended(name))
        }
        yield {
            "id": number,
            "number": number,
            "cpus": min(own["cpu"].capacity, MAX_CPU_ID) if "cpu" in own else None,
            "memory_bytes": own["memory"].capacity if "memory" in own else None,
            "resources": {resource: asdict(count) for resource, count in local.items()},
        }


def _assignments(cluster: str, facts: NodeFacts, local: Local) -> Iterator[Row]:
    report = facts.report or Report()
    locator = topology.Locator(replace(report, devices=report.devices + local.located()))
    for entry in local.added_to(facts.occupancy.admitted, facts.pods):
        cpu_ids = sorted({cpu for grant in entry.grants for cpu in grant.cpu_ids})
        devices = _devices(entry)
        blocks = [block for grant in entry.grants for block in grant.memory]
        if not (cpu_ids or devices or blocks):
            continue
        memory: Counter[str] = Counter()
        for block in blocks:
            memory[block.type] += block.size
        uid = entry.pod.metadata.uid if entry.pod else ""
        yield {
            "id": f"{entry.namespace}/{entry.name}/{uid}",
            "pod_id": uid and stable_id(cluster, Kind.PODS, uid),
            "namespace": entry.namespace,
            "pod": entry.name,
            "cpu_ids": cpu_ids,
            "devices": devices,
            "memory": memory,
            "numa_nodes": locator.numa_nodes(entry.grants),
            "misaligned": locator.misaligned([*entry.grants, local.as_one(entry)]),
        }


def _devices(entry: PodGrants) -> dict[str, list[str]]:
    ids: defaultdict[str, set[str]] = defaultdict(set)
    for grant in entry.grants:
        for resource, own in grant.devices.items():
            ids[resource].update(own)
    return {resource: sorted(own) for resource, own in ids.items()}
