"""The DRA devices and holders on some nodes, unmasked: input for rules, not for people."""

from collections import defaultdict
from collections.abc import Collection

from django.db.models import Exists, OuterRef
from django.db.models.fields.json import KT

from devices.inventory.dra import PCIE_ROOT
from devices.inventory.slots import DeviceSource, Witness
from devices.models import Device, Sighting
from devices.sources.dra.local import Hold, Local, Unit


def local_facts(cluster_id: int, nodes: Collection[str]) -> defaultdict[str, Local]:
    found: defaultdict[str, Local] = defaultdict(Local)
    by_pods = Sighting.objects.filter(witness=Witness.DRA).exclude(pod="").order_by()
    devices = Device.objects.filter(cluster=cluster_id, source=DeviceSource.DRA, node__in=nodes)
    slots = devices.annotate(
        root=KT(f"properties__{PCIE_ROOT}"),
        held=Exists(by_pods.filter(slot__device=OuterRef("pk"))),
    ).values_list("pk", "node", "slots__state", "resource", "name", "numa_nodes", "root", "held")
    states: dict[str, list[str]] = {}
    for pk, node, state, driver, name, numa_nodes, root, held in slots:
        if pk not in states:
            states[pk] = []
            found[node].units.append(Unit(driver, name, tuple(numa_nodes), root, states[pk], held))
        states[pk].append(state)
    holder = "namespace", "pod", "pod_uid", "container"
    holds = by_pods.filter(cluster=cluster_id, node__in=nodes).values_list(
        "node", *holder, "slot__device__resource", "slot__device__name"
    )
    for node, *hold in sorted(set(holds)):
        found[node].holds.append(Hold(*hold))
    return found
