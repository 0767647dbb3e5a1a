"""Nodes with GPUs of some model, as NVIDIA's plugin and DRA driver describe them."""

from tests.support import dra
from tests.support.fleet import node, pod

NVIDIA, SHARED = "nvidia.com/gpu", "nvidia.com/gpu.shared"
SMALL, LARGE = "nvidia.com/mig-1g.5gb", "nvidia.com/mig-3g.20gb"
H100, A100, L4 = "NVIDIA-H100-80GB-HBM3", "NVIDIA-A100-SXM4-40GB", "NVIDIA-L4"


def add_whole(fleet, name="h100", model=H100, count=2, labels=None, **options):
    devices = {NVIDIA: {f"gpu-{n}": 0 for n in range(count)}}
    labels = {f"{NVIDIA}.product": model} | (labels or {})
    return fleet.add_node(name, devices, labels=labels, **options)


def add_mig(fleet):
    devices = {SMALL: {f"MIG-{n}": 0 for n in range(4)}, LARGE: {"MIG-large": 0}}
    labels = {f"{name}.product": f"{A100}-MIG-{name[15:]}" for name in devices}
    fleet.add_node("mig", devices, labels=labels)


def add_shared(fleet):
    devices = {SHARED: {f"GPU-a::{n}": 0 for n in range(4)}}
    fleet.add_node("shared", devices, labels={f"{NVIDIA}.product": f"{L4}-SHARED"})


def add_dra(fleet):
    named = {"productName": "NVIDIA H100 80GB HBM3"}
    offers = [dra.device(f"gpu-{n}", named) for n in range(2)]
    fleet.put(node("dra"), dra.device_class(), dra.resource_slice("dra", offers))


def hold(fleet, namespace, on, resource, *ids, name="train"):
    manifest = pod(f"{name}-{on}", namespace=namespace, limits={resource: len(ids)})
    return fleet.run(manifest, on, devices={resource: list(ids)})
