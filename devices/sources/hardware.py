"""What a device plugin's device is, from its node's labels, its id and sysfs."""

import re
from collections.abc import Mapping

from msgspec.structs import asdict

from devices.inventory.report import PciFunction
from devices.sources.plugin_rules import physical_id as physical_id

NVIDIA_GPU = "nvidia.com/gpu"
GKE = "cloud.google.com/gke-"
VENDORS = {
    "0x1002": "AMD",
    "0x10de": "NVIDIA",
    "0x14e4": "Broadcom",
    "0x15b3": "Mellanox",
    "0x1d0f": "Amazon",
    "0x8086": "Intel",
}
_PARTITION = re.compile(r"(nvidia\d+)/gi\d+|MIG-(GPU-[^/]+)/\d+/\d+")
_PROFILE = re.compile(r"mig-((?:\d+c\.)?\d+g\.\d+gb[\w.+]*)", re.I)
_GIGABYTES = re.compile(r"[-.](\d{1,4})gb")


def gpu_properties(resource: str, labels: Mapping[str, str]) -> dict[str, str]:
    """What GPU Feature Discovery's labels, or GKE's, say of a resource."""
    stem = resource.removesuffix(".shared")
    if not stem.startswith((NVIDIA_GPU, "nvidia.com/mig-")):
        return {}
    gke = {
        name.removeprefix(GKE): value
        for name, value in labels.items()
        if name.startswith(GKE) and stem == NVIDIA_GPU
    }
    product = labels.get(f"{stem}.product", "").removesuffix("-SHARED")
    named = _PROFILE.search(stem) or _PROFILE.search(product)
    profile = named[1] if named else gke.get("gpu-partition-size", "")
    model = product.partition("-MIG-")[0] or gke.get("accelerator", "")
    sharing = labels.get(f"{stem}.sharing-strategy") or gke.get("gpu-sharing-strategy", "")
    found = {
        "model": model,
        "memory": _memory(labels.get(f"{stem}.memory", ""), profile or model),
        "mig_profile": profile,
        "sharing": "" if sharing == "none" else sharing,
    }
    return {name: value for name, value in found.items() if value}


def id_properties(device_id: str) -> dict[str, str]:
    """A MIG partition's GPU, where its id tells. NVIDIA's current `MIG-<uuid>` does not."""
    match = _PARTITION.fullmatch(device_id)
    return {"parent_gpu": match[1] or match[2]} if match else {}


def pci_properties(function: PciFunction | None) -> dict[str, str]:
    if function is None:
        return {}
    found = asdict(function) | {"vendor_name": VENDORS.get(function.vendor)}
    return {name: value for name, value in found.items() if value}


def unqualified(attributes: Mapping[str, str]) -> dict[str, str]:
    """Without the drivers' domains in their names."""
    return {name.rpartition("/")[2]: value for name, value in attributes.items()}


def summary(properties: Mapping[str, str]) -> str:
    """Such as `NVIDIA-A100-SXM4-40GB · MIG 1g.5gb · 4864Mi`. It knows DRA drivers' names too."""
    known = unqualified(properties)
    model = known.get("model") or known.get("productName") or known.get("pciDevice")
    profile = known.get("mig_profile") or (
        known.get("profile") if known.get("type") == "mig" else ""
    )
    maker = [known.get("vendor_name") or known.get("vendor"), known.get("driver")]
    parts = [model, profile and f"MIG {profile}", known.get("memory"), known.get("sharing")]
    return " · ".join(filter(None, maker if "address" in known and not model else parts))


def _memory(mebibytes: str, name: str) -> str:
    if mebibytes.isascii() and mebibytes.isdigit():
        return f"{mebibytes}Mi"
    match = _GIGABYTES.search(name)
    return f"{match[1]}G" if match else ""
