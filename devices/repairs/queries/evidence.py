"""Stored objects, gathered into the evidence that the reconciler's rules take."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import Max
from msgspec.structs import replace

from devices import models
from devices.inventory.akri import RESOURCE_PREFIX, Instance
from devices.inventory.objects import Pod
from devices.inventory.slots import Witness
from devices.models import (
    DeviceConfiguration,
    DeviceInstance,
    Gap,
    Holding,
    Node,
    NodeReport,
    NodeResource,
    Sighting,
)
from devices.repairs.rules.evidence import InstanceEvidence, NodeEvidence, mappings, node_evidence
from devices.repairs.rules.instances import node_finalizers
from devices.sources.akri import bookings_of

# Past this many nodes, only those that book a device, or have pods that ask for it, are read.
MAX_PEERS = 64


def of_nodes(
    cluster_id: int,
    names: Collection[str],
    now: datetime,
    *,
    strict: bool = False,
    live_pods: dict[str, list[Pod]] | None = None,
) -> dict[str, NodeEvidence]:
    """With `strict`, a report is fresh for only half of its Lease: two renewals may be missed."""
    if not names:
        return {}
    named = {"cluster": cluster_id, "name__in": names}
    there = {"cluster": cluster_id, "node__in": names}
    nodes = {row.name: row.parsed for row in Node.objects.filter(**named)}
    reports = {row.name: row for row in NodeReport.objects.filter(**named)}
    silences = Gap.objects.filter(**there).values_list("node").annotate(Max("until"))
    heard_since = dict(silences)
    pods: dict[str, list[Pod]] = {}
    for row in models.Pod.objects.filter(wants_devices=True, **there).only("node", "body"):
        pods.setdefault(row.node, []).append(row.parsed)
    pods |= live_pods or {}
    evidence = {
        name: node_evidence(
            name,
            nodes.get(name),
            reports[name].parsed if name in reports else None,
            pods.get(name, []),
            heartbeat_at=_heartbeat_at(reports.get(name), now, strict),
            heard_since=heard_since.get(name),
        )
        for name in sorted(names)
    }
    return evidence | _with_mappings(cluster_id, evidence.values())


def _heartbeat_at(report: NodeReport | None, now: datetime, strict: bool) -> datetime | None:
    if report is None or report.heartbeat_at is None or report.heartbeat_until is None:
        return None
    life = report.heartbeat_until - report.heartbeat_at
    return (
        report.heartbeat_at if now - report.heartbeat_at < (life / 2 if strict else life) else None
    )


def _with_mappings(cluster_id: int, nodes: Iterable[NodeEvidence]) -> dict[str, NodeEvidence]:
    users = [n for n in nodes if any(use.resource.startswith(RESOURCE_PREFIX) for use in n.uses)]
    booked = Sighting.objects.filter(
        cluster=cluster_id, node__in=[node.name for node in users], witness=Witness.AKRI
    )
    rows = DeviceInstance.objects.filter(pk__in=booked.values("slot__device_id"))
    mapped = mappings(row.parsed for row in rows)
    return {node.name: replace(node, mapped=mapped.get(node.name, frozenset())) for node in users}


def of_instances(
    cluster_id: int,
    instances: Collection[Instance],
    now: datetime,
    *,
    strict: bool = False,
    live_pods: dict[str, list[Pod]] | None = None,
    also: Collection[str] = (),
) -> list[InstanceEvidence]:
    """In the order of `instances`. `also` names further nodes to hear."""
    witnesses = [names.union(also) for names in _witnesses(cluster_id, instances)]
    nodes = of_nodes(cluster_id, set().union(*witnesses), now, strict=strict, live_pods=live_pods)
    declared = DeviceConfiguration.objects.filter(
        cluster=cluster_id, name__in={instance.spec.configuration_name for instance in instances}
    )
    capacities = {(row.namespace, row.name): row.capacity for row in declared.defer("body")}
    return [
        InstanceEvidence(
            instance,
            {name: nodes[name] for name in sorted(names)},
            capacities.get((instance.metadata.namespace, instance.spec.configuration_name)),
        )
        for instance, names in zip(instances, witnesses, strict=True)
    ]


def _witnesses(cluster_id: int, instances: Collection[Instance]) -> list[set[str]]:
    """Akri's controller takes a node out of `nodes` when it turns NotReady, pods and all."""
    crowded = [each for each in instances if len(each.spec.nodes) > MAX_PEERS]
    resources = {each.resource for each in instances}
    resources.update(each.configuration_resource for each in crowded)
    rows = NodeResource.objects.filter(cluster=cluster_id, resource__in=resources).order_by()
    offering, asking = defaultdict(set), defaultdict(set)
    for resource, node, *counts in rows.values_list("resource", "node__name", "held", "reserved"):
        offering[resource].add(node)
        if any(counts):
            asking[resource].add(node)

    def of(instance: Instance) -> set[str]:
        peers = offering[instance.resource].union(instance.spec.nodes)
        if len(instance.spec.nodes) > MAX_PEERS:
            peers &= asking[instance.resource] | asking[instance.configuration_resource]
        booked = (booking.node for booking in bookings_of(instance).values())
        return peers.union(booked, node_finalizers(instance.metadata))

    return [of(instance) for instance in instances]


def idle_since(device_ids: list[str]) -> dict[str, dict[str, datetime]]:
    """By device and slot, since when history has had a booking that no pod explains."""
    found: dict[str, dict[str, datetime]] = {}
    standing = Holding.objects.filter(place__in=device_ids, until=None)
    for device_id, slot, pod, since in standing.values_list("place", "slot", "pod", "since"):
        if not pod:
            found.setdefault(device_id, {})[slot] = since
    return found


def akri_resources(cluster_id: int, resources: Iterable[str]) -> tuple[set[str], set[str]]:
    """Which of these are Instances' names, and which Configurations'. Only a lookup can tell."""
    names = {r.removeprefix(RESOURCE_PREFIX) for r in resources if r.startswith(RESOURCE_PREFIX)}
    stored = DeviceInstance.objects.filter(cluster=cluster_id)
    instances = set(stored.filter(name__in=names).values_list("name", flat=True))
    declared = DeviceConfiguration.objects.filter(cluster=cluster_id, name__in=names - instances)
    configurations = set(declared.values_list("name", flat=True))
    # An Instance may lack its Configuration.
    orphans = stored.filter(configuration__in=names - instances - configurations)
    configurations.update(orphans.values_list("configuration", flat=True).distinct())
    return {RESOURCE_PREFIX + n for n in instances}, {RESOURCE_PREFIX + n for n in configurations}
