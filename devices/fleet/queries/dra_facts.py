"""The DRA devices and holders on some nodes, unmasked: input for rules, not for people."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.fields.json import KT

from devices.inventory.dra import PCIE_ROOT
from devices.inventory.slots import DeviceSource, Witness
from devices.models import Device, Sighting
from devices.models.prepared import prepared
from devices.sources.dra.local import Hold, Local, Unit


def local_facts(cluster_id: int, nodes: Collection[str]) -> defaultdict[str, Local]:
    found: defaultdict[str, Local] = defaultdict(Local)
    states: dict[str, list[str]] = {}
    for pk, node, state, driver, name, numa_nodes, root, held in _slots(cluster_id, nodes):
        if pk not in states:
            states[pk] = []
            found[node].units.append(Unit(driver, name, tuple(numa_nodes), root, states[pk], held))
        states[pk].append(state)
    for node, *hold in sorted(set(_holds(cluster_id, nodes))):
        found[node].holds.append(Hold(*hold))
    return found


def _by_pods() -> QuerySet[Sighting]:
    return Sighting.objects.filter(witness=Witness.DRA).exclude(pod="").order_by()


@prepared
def _slots(cluster_id: int, nodes: Collection[str]) -> QuerySet[Any, Any]:
    devices = Device.objects.filter(cluster=cluster_id, source=DeviceSource.DRA, node__in=nodes)
    return devices.annotate(
        root=KT(f"properties__{PCIE_ROOT}"),
        held=Exists(_by_pods().filter(slot__device=OuterRef("pk"))),
    ).values_list("pk", "node", "slots__state", "resource", "name", "numa_nodes", "root", "held")


def _holds(cluster_id: int, nodes: Collection[str]) -> QuerySet[Sighting, Any]:
    holder = "namespace", "pod", "pod_uid", "container"
    holds = _by_pods().filter(cluster=cluster_id, node__in=nodes)
    return holds.values_list("node", *holder, "slot__device__resource", "slot__device__name")
