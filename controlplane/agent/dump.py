"""`dump`: all that `slotboard explain` needs to know of the node, and none of its secrets."""

from collections import defaultdict
from typing import Any

import msgspec
from msgspec.structs import replace

from controlplane.agent.cluster import NodeApi
from controlplane.agent.files import Unreadable
from controlplane.agent.reader import Facts, NodeReader
from controlplane.kube import KubeError
from devices.inventory.objects import MIRROR_OF, Pod
from devices.inventory.report import Report
from devices.inventory.resizes import resize_status
from devices.sources.kubelet import build_report


def node_dump(name: str, reader: NodeReader, api: NodeApi | None) -> Facts:
    """As much as can be read; `problems` names the rest."""
    cluster, previous = Facts(), Report()
    cluster["name"] = name
    if api is None:
        cluster.note("cluster", "no kubeconfig, so the node's pods and totals are unknown")
    else:
        try:
            previous = _add_objects(cluster, api)
        except KubeError as error:
            cluster.note("cluster", error)
    try:
        dump = Facts(cluster, reader.read(device.id for device in previous.devices))
    except Unreadable as error:
        dump = Facts(cluster, reader.read_files())
        dump.note("pod_resources", error)
        return dump
    unhealthy = defaultdict(list)
    for device in build_report(dump, previous).devices:
        if not device.healthy:
            unhealthy[device.resource].append({"id": device.id, "numa_nodes": device.numa_nodes})
    dump["unhealthy_devices"] = dict(unhealthy)
    return dump


def _add_objects(dump: Facts, api: NodeApi) -> Report:
    """Add the Node and its pods. Returns what a running agent remembers."""
    node = api.node()
    status = node.status
    dump.update(labels=node.metadata.labels, taints=node.spec.taints, conditions=status.conditions)
    dump["kubelet_version"] = status.node_info.kubelet_version
    dump.update(capacity=status.capacity, allocatable=status.allocatable)
    dump["pods"] = [_manifest(pod) for pod in api.active_pods()]
    stored = api.report()
    return stored.report if stored else Report()


def _manifest(pod: Pod) -> dict[str, Any]:
    # Annotations can repeat a whole manifest, with its environment.
    mirror = {k: v for k, v in pod.metadata.annotations.items() if k == MIRROR_OF}
    metadata = replace(pod.metadata, annotations=mirror, resource_version="")
    status = msgspec.to_builtins(resize_status(pod)) | {"phase": pod.status.phase}
    parts = {"metadata": metadata, "spec": pod.spec, "status": status}
    return {"apiVersion": "v1", "kind": "Pod", **parts}
