"""Which model a GPU is, and how much of one GPU a slice or a share counts for."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from devices.inventory.dra import Offer
from devices.inventory.nodes import NodeFacts
from devices.inventory.slots import Device, Slot, SlotState
from devices.sources import hardware
from devices.sources.dra.attributes import quantity_of
from devices.sources.dra.pools import Pool

UNKNOWN = "unknown"
MAX_NAME = 200
# For GPUs that NVIDIA's labels do not describe, the labels that name the model.
OTHER_VENDORS = {
    "amd.com/gpu": ("amd.com/gpu.product-name", "beta.amd.com/gpu.product-name"),
    "gpu.intel.com/i915": ("gpu.intel.com/product",),
    "gpu.intel.com/xe": ("gpu.intel.com/product",),
}
_FOUR_SLICES = re.compile(r"\bA30\b|RTX-PRO-6000", re.I)  # All other MIG GPUs have seven.
_SLICES = re.compile(r"(\d)[cg]\.", re.I)


class Gpu(NamedTuple):
    model: str
    gpus: float  # how many whole GPUs one unit counts for


def model_name(text: str) -> str:
    """As NVIDIA's node label spells it, so that DRA's `NVIDIA L4` is the plugin's `NVIDIA-L4`."""
    name = "-".join(re.sub(r"[^\w.\s-]", "", text).split())
    return re.sub(r"-MIG-.*|-SHARED$", "", name, flags=re.I)[:MAX_NAME] or UNKNOWN


def without_vendor(model: str) -> str:
    return re.sub(r"^(NVIDIA|Tesla|AMD)[-_](?=.)", "", model, flags=re.I)


def meant(typed: str, known: Collection[str]) -> str:
    """The known model that somebody means: in any letter case, or as short as pages show it."""
    name = model_name(typed)
    if name in known:
        return name
    for spelling in (str, without_vendor):
        alike = sorted(each for each in known if spelling(each).lower() == name.lower())
        if len({each.lower() for each in alike}) == 1:
            return alike[0]
    return name


def is_gpu(resource: str, labels: Mapping[str, str] = {}) -> bool:
    """For an extended resource, a DRA driver or a DeviceClass."""
    stem = resource.removesuffix(".shared")
    if "/" not in stem:
        return stem.startswith(("gpu.", "mig."))
    renamed = stem.startswith("nvidia.com/") and f"{stem}.product" in labels
    return renamed or stem in OTHER_VENDORS or bool(re.search(r"/gpu$|^nvidia.com/mig-", stem))


def of_node(facts: NodeFacts) -> dict[str, Gpu]:
    """One unit of each of the node's resources that is a GPU."""
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for device in facts.report.devices if facts.report else ():
        ids[device.resource].append(device.id)
    offered, labels = {*facts.node.status.capacity, *ids}, facts.node.metadata.labels
    found = {name: of_resource(name, labels, offered, ids[name]) for name in offered if "/" in name}
    return {name: gpu for name, gpu in found.items() if gpu}


def of_resource(
    resource: str,
    labels: Mapping[str, str],
    offered: Collection[str] = (),
    ids: Collection[str] = (),
) -> Gpu | None:
    """`offered` are all of its node's resources, and `ids` its devices if an agent tells them."""
    if not is_gpu(resource, labels):
        return None
    stem, known = resource.removesuffix(".shared"), hardware.gpu_properties(resource, labels)
    keys = OTHER_VENDORS.get(stem, (f"{stem}.product", f"{hardware.NVIDIA_GPU}.product"))
    model = model_name(known.get("model") or next(filter(None, map(labels.get, keys)), ""))
    replicas = len(ids) / len({hardware.physical_id(each) for each in ids}) if ids else 1
    if replicas == 1 and f"{resource}.shared" not in offered:
        stated = labels.get(f"{stem}.replicas") or labels.get(
            f"{hardware.GKE}max-shared-clients-per-gpu", ""
        )
        replicas = int(stated) if re.fullmatch(r"[1-9][0-9]{0,5}", stated) else 1
    return Gpu(model, (_slice(known.get("mig_profile", ""), model) or 1) / replicas)


def of_plugin(device: Device, unit: Gpu | None) -> Device:
    """The same device, with its model if it is a GPU. Each of its slots is one `unit`."""
    if unit is None:
        return device
    slots = tuple(replace(slot, gpus=unit.gpus) for slot in device.slots)
    return replace(device, gpu_model=unit.model, gpus=unit.gpus * len(slots), slots=slots)


def _slice(profile: str, model: str) -> float | None:
    """A MIG profile's part of its GPU's compute: `3g.20gb` is three sevenths of an A100."""
    slices = _SLICES.match(profile)
    return slices and min(int(slices[1]) / (4 if _FOUR_SLICES.search(model) else 7), 1)


def of_attributes(attributes: Mapping[str, str], part: float = 1) -> Gpu:
    """For a DRA device. A MIG profile tells its size better than `part`."""
    known = hardware.unqualified(attributes)
    model = model_name(known.get("productName") or known.get("model", ""))
    return Gpu(model, _slice(known.get("profile", ""), model) or part)


def of_pool(pool: Pool, devices: list[Device]) -> list[Device]:
    """The same devices, with their models if they are GPUs."""
    if not is_gpu(pool.driver):
        return devices
    counters = {
        (each.name, name): quantity_of(amount.value)
        for each in pool.counter_sets
        for name, amount in each.counters.items()
    }

    def described(device: Device) -> Device:
        parts = [
            float(amount / total)
            for use in _offer(pool, device).consumes_counters
            for name, stated in use.counters.items()
            if (total := counters.get((use.counter_set, name)))
            and (amount := quantity_of(stated.value))
        ]
        # Memory is often counted slice by slice, and a partition uses up each slice that it has.
        model, gpus = of_attributes(device.properties, min([1, *parts]))
        slots = tuple(replace(slot, gpus=gpus * _share(slot, device)) for slot in device.slots)
        return replace(device, gpu_model=model, gpus=gpus, slots=slots)

    return [described(device) for device in devices]


def _share(slot: Slot, device: Device) -> float:
    """The mean of its parts of the device's capacities; equal parts if it states none."""
    if slot.name == device.name:
        return float(len(device.slots) == 1)  # Beside shares, it stands for what is left.
    consumed = hardware.unqualified(slot.sightings[0].consumed)
    parts = [
        float(quantity_of(consumed.get(name.rpartition("/")[2], 0)) or 0) / capacity.total
        for name, capacity in device.capacity.items()
        if capacity.total
    ]
    return fmean(parts) if any(parts) else 1 / sum(s.name != device.name for s in device.slots)


def _offer(pool: Pool, device: Device) -> Offer:
    return pool.offers[device.name][0] if device.name in pool.offers else Offer()


def count_pool(pool: Pool, devices: Iterable[Device]) -> dict[tuple[str, str], dict[str, float]]:
    """In whole GPUs, by node and model. A GPU that is also offered in parts counts once."""
    cards: defaultdict[tuple[str, str, str], list[Device]] = defaultdict(list)
    for device in devices:
        if device.gpu_model:
            known, uses = (
                hardware.unqualified(device.properties),
                _offer(pool, device).consumes_counters,
            )
            card = uses[0].counter_set if uses else known.get("parentUUID") or known.get("uuid")
            node = device.nodes[0] if device.nodes and not device.shared else ""
            cards[node, device.gpu_model, card or device.name].append(device)
    counts: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for (node, model, _), own in cards.items():
        for name, gpus in _count_card(own):
            counts[node, model][name] += gpus
    return counts


def _count_card(devices: list[Device]) -> Iterator[tuple[str, float]]:
    def at_most_one(parts: Iterable[float]) -> float:
        return min(sum(parts), 1)

    taken = [slot for device in devices for slot in device.slots if slot.sightings]
    total = at_most_one(device.gpus for device in devices)
    held = at_most_one(slot.gpus for slot in taken if slot.sightings[0].pod)
    left = total - at_most_one(slot.gpus for slot in taken)
    yield from (("total", total), ("held", held), ("reserved", total - left - held))
    yield "unhealthy", at_most_one(d.gpus for d in devices if not all(s.healthy for s in d.slots))
    for state in (SlotState.FREE, SlotState.UNKNOWN):
        offered = sum(d.gpus for d in devices if any(slot.state == state for slot in d.slots))
        yield state.value, (part := max(min(offered, left), 0))
        left -= part
