"""From the raw facts of a node dump to its Report. The agent and `explain` share this path."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import astuple, replace

from devices.inventory.base import Value
from devices.inventory.quantity import amounts, parse_cpu_list
from devices.inventory.report import (
    WHOLE_POD,
    Cpu,
    CpuId,
    Device,
    Grant,
    KubeletSettings,
    ListedPod,
    MemoryBlock,
    MemoryState,
    NumaId,
    NumaNode,
    PciFunction,
    Problem,
    Report,
    SlotAnnotation,
)
from devices.sources import kubelet_formats as formats
from devices.sources.kubelet_devices import Counts, Key, all_devices, located, recorded

T = TypeVar("T")

MAX_PROBLEM_LENGTH = 500


class _NumaNode(Value, frozen=True):
    id: NumaId
    distances: tuple[int, ...] | None = None
    memory_bytes: int | None = None
    hugepages: dict[str, int] | None = None


class _Cpu(Value, frozen=True):
    id: CpuId
    core: int
    socket: int
    numa_node: NumaId
    uncore_cache: int | None = None


class _Unhealthy(Value, frozen=True):
    id: str
    numa_nodes: tuple[NumaId, ...] | None = None


class _Pinning(Value, frozen=True):
    shared: tuple[int, ...] = ()
    entries: dict[tuple[str, str], tuple[int, ...]] = {}  # by pod uid and container


class _Reader:
    """Decodes one part at a time, so that a malformed part costs only itself."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []

    def note(self, source: str, message: str) -> None:
        self.problems.append(Problem(source, message[:MAX_PROBLEM_LENGTH]))

    def read(self, source: str, raw: Any, decode: Callable[[Any], T]) -> T | None:
        if raw is None:
            return None
        try:
            return decode(raw)
        except ValueError as error:  # msgspec's errors are ValueErrors too.
            self.note(source, f"malformed: {error}")
            return None

    def shaped(self, source: str, raw: Any, shape: type[T]) -> T | None:
        return self.read(source, raw, lambda value: _convert(value, shape))


def build_report(dump: Mapping[str, Any], previous: Report | None = None) -> Report:
    """The report of a node dump, sorted so that an unchanged node gives an equal report.

    Never raises for malformed content: the part is left out and named in `problems`. `previous`
    supplies the devices that the kubelet has since hidden as unhealthy.
    """
    reader = _Reader()
    reader.problems += reader.shaped("problems", dump.get("problems"), list[Problem]) or ()
    numa_nodes = reader.shaped("sysfs", dump.get("numa_nodes"), list[_NumaNode]) or []
    cpus = reader.shaped("sysfs", dump.get("cpus"), list[_Cpu]) or []
    settings = reader.read("settings", dump.get("kubelet"), decode_settings)
    source = reader.shaped("settings", dump.get("kubelet_source"), str) or "configz"

    if dump.get("allocatable_resources") is None:
        reader.note("allocatable_resources", "missing, so devices and pinnable CPUs are unknown")
    offered = reader.shaped(
        "allocatable_resources", dump.get("allocatable_resources"), formats.Resources
    )
    allocatable_cpus = frozenset(offered.cpu_ids or () if offered else ())
    listing = reader.shaped("pod_resources", dump.get("pod_resources"), list[formats.PodResources])

    files = reader.shaped("checkpoints", dump.get("checkpoints"), dict[str, Any]) or {}
    name = formats.CPU_CHECKPOINT
    pinning = reader.read(name, files.get(name), _pinning) or _Pinning()
    name = formats.MEMORY_CHECKPOINT
    memory = reader.shaped(name, files.get(name), formats.MemoryCheckpoint)
    name = formats.DEVICE_CHECKPOINT
    device_file = reader.shaped(name, files.get(name), formats.DeviceCheckpoint)
    allocations = device_file.data if device_file else formats.DeviceData()

    devices: tuple[Device, ...] = ()
    if offered is not None:
        devices = _devices(reader, dump, offered, listing or [], allocations, previous)
    slots = reader.shaped("cri", dump.get("slot_annotations"), list[SlotAnnotation])
    return Report(
        numa_nodes=tuple(
            NumaNode(node.id, node.distances or (), node.memory_bytes, _by_key(node.hugepages))
            for node in sorted(numa_nodes, key=lambda node: node.id)
        ),
        cpus=tuple(
            Cpu(cpu.id, cpu.core, cpu.socket, cpu.numa_node, cpu.uncore_cache)
            for cpu in sorted(cpus, key=lambda cpu: cpu.id)
        ),
        settings=settings,
        settings_source=source if settings else "",
        allocatable_cpus=tuple(sorted(allocatable_cpus)),
        devices=devices,
        listed=_listed(listing or [], pinning, allocatable_cpus),
        checkpointed=_checkpointed(pinning, memory, allocations),
        memory=_memory_states(memory),
        problems=tuple(sorted(set(reader.problems), key=astuple)),
        slot_annotations=None if slots is None else tuple(sorted(slots, key=astuple)),
    )


def decode_settings(raw: Any) -> KubeletSettings:
    """The fields of a whole KubeletConfiguration that bear on admission. Raises ValueError."""
    # To the kubelet, an empty value is an unset one.
    fields = {k: v for k, v in _convert(raw, dict[str, Any]).items() if v not in (None, "")}
    if "reservedMemory" in fields:
        fields["reservedMemory"] = [
            {"numaNode": entry.get("numaNode", 0), "limits": _quantities(entry.get("limits"))}
            for entry in _convert(fields["reservedMemory"], list[dict[str, Any]])
        ]
    for name in fields.keys() & {"kubeReserved", "systemReserved"}:
        fields[name] = _quantities(fields[name])
    # YAML reads an unquoted `0` or `true` as a number or a boolean; the kubelet takes it as text.
    if isinstance(fields.get("reservedSystemCPUs"), int):
        fields["reservedSystemCPUs"] = str(fields["reservedSystemCPUs"])
    for name in fields.keys() & {"cpuManagerPolicyOptions", "topologyManagerPolicyOptions"}:
        options = _convert(fields[name], dict[str, Any])
        fields[name] = {
            k: v if isinstance(v, str) else msgspec.json.encode(v).decode()
            for k, v in options.items()
        }
    settings = _convert(fields, KubeletSettings)
    parse_cpu_list(settings.reserved_system_cpus)
    reserved = sorted(settings.reserved_memory, key=lambda entry: entry.numa_node)
    return replace(settings, reserved_memory=tuple(reserved))


def node_counts(dump: Mapping[str, Any]) -> Counts | None:
    """The Node's capacity and allocatable, if the dump has both. Raises ValueError."""
    if dump.get("capacity") is None or dump.get("allocatable") is None:
        return None
    return Counts(amounts(_quantities(dump["capacity"])), amounts(_quantities(dump["allocatable"])))


def _convert(raw: Any, shape: type[T]) -> T:
    # Not strict: proto-JSON writes 64-bit integers as strings, and JSON does so with keys.
    return msgspec.convert(raw, shape, strict=False)


def _quantities(raw: Any) -> dict[str, str]:
    return {name: str(value) for name, value in _convert(raw or {}, dict[str, Any]).items()}


def _by_key(mapping: Mapping[str, T] | None) -> dict[str, T]:
    return dict(sorted((mapping or {}).items()))


def _pinning(raw: Any) -> _Pinning:
    checkpoint = _convert(raw, formats.CpuCheckpoint)
    entries = {
        (uid, container): parse_cpu_list(cpus)
        for uid, containers in (checkpoint.entries or {}).items()
        for container, cpus in containers.items()
    }
    return _Pinning(parse_cpu_list(checkpoint.default_cpu_set), entries)


def _grant(
    container: str, cpus: tuple[int, ...], devices: Iterable[Key], memory: Iterable[MemoryBlock]
) -> Grant | None:
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for resource, device_id in sorted(devices):
        ids[resource].append(device_id)
    blocks = tuple(sorted(memory, key=astuple))
    if not (cpus or ids or blocks):
        return None
    return Grant(container, cpus, {resource: tuple(ids[resource]) for resource in ids}, blocks)


def _listed(
    listing: list[formats.PodResources], pinning: _Pinning, allocatable: frozenset[int]
) -> tuple[ListedPod, ...]:
    pinned = set(pinning.entries.values())

    def grant(container: formats.Resources) -> Grant | None:
        cpus = tuple(sorted(set(container.cpu_ids or ())))
        # Some kubelets list the shared pool for a container that has no CPUs of its own. Even
        # without the checkpoint it gives itself away, by including reserved CPUs.
        if cpus not in pinned and (cpus == pinning.shared or not allocatable.issuperset(cpus)):
            cpus = ()
        memory = (MemoryBlock(m.memory_type, m.size, m.numa_nodes) for m in container.memory or ())
        return _grant(container.name, cpus, located(container.devices or ()), memory)

    pods = []
    for pod in listing:
        containers = sorted(pod.containers or (), key=lambda container: container.name)
        grants = tuple(filter(None, map(grant, containers)))
        if shared := (pod.cpu_ids or pod.memory) and _shared_grant(pod, grants):
            grants += (shared,)
        pods.append(ListedPod(pod.namespace, pod.name, grants))
    # A finished pod and its successor can be listed under one name.
    return tuple(sorted(pods, key=lambda p: (p.namespace, p.name, msgspec.json.encode(p.grants))))


def _shared_grant(pod: formats.PodResources, own: tuple[Grant, ...]) -> Grant | None:
    """What is pinned for the pod as a whole, and is no one container's."""
    cpus = set(pod.cpu_ids or ()).difference(*(grant.cpu_ids for grant in own))
    sizes: Counter[tuple[str, tuple[int, ...]]] = Counter()
    for group in pod.memory or ():
        sizes[group.memory_type, group.numa_nodes] += group.size
    for block in (block for grant in own for block in grant.memory):
        sizes[block.type, block.numa_nodes] -= block.size
    memory = (MemoryBlock(kind, size, numa_nodes) for (kind, numa_nodes), size in (+sizes).items())
    return _grant(WHOLE_POD, tuple(sorted(cpus)), (), memory)


def _checkpointed(
    pinning: _Pinning, memory: formats.MemoryCheckpoint | None, allocations: formats.DeviceData
) -> dict[str, tuple[Grant, ...]]:
    devices: defaultdict[tuple[str, str], set[Key]] = defaultdict(set)
    for entry in allocations.pod_device_entries or ():
        for ids in (entry.ids or {}).values():
            devices[entry.pod_uid, entry.container].update((entry.resource, i) for i in ids)
    blocks = {
        (uid, container): [
            MemoryBlock(block.type, block.size, tuple(sorted(block.numa_affinity or ())))
            for block in entries or ()
        ]
        for uid, containers in (memory.entries or {} if memory else {}).items()
        for container, entries in containers.items()
    }
    grants: dict[str, tuple[Grant, ...]] = {}
    for key in sorted(pinning.entries.keys() | devices.keys() | blocks.keys()):
        uid, container = key
        grant = _grant(container, pinning.entries.get(key, ()), devices[key], blocks.get(key, ()))
        if grant:
            grants[uid] = (*grants.get(uid, ()), grant)
    return grants


def _memory_states(memory: formats.MemoryCheckpoint | None) -> tuple[MemoryState, ...]:
    machine = memory.machine_state or {} if memory else {}
    return tuple(
        MemoryState(
            numa_node,
            _by_key(state.memory_map),
            tuple(sorted(state.cells or ())),
            state.number_of_assignments,
        )
        for numa_node, state in sorted(machine.items())
    )


def _devices(
    reader: _Reader,
    dump: Mapping[str, Any],
    offered: formats.Resources,
    listing: list[formats.PodResources],
    allocations: formats.DeviceData,
    previous: Report | None,
) -> tuple[Device, ...]:
    stated = reader.shaped(
        "unhealthy_devices", dump.get("unhealthy_devices"), dict[str, list[_Unhealthy]]
    )
    declared = {
        (resource, device.id): device.numa_nodes and tuple(sorted(set(device.numa_nodes)))
        for resource, devices in (stated or {}).items()
        for device in devices
    }
    in_use = located(
        group for pod in listing for c in pod.containers or () for group in c.devices or ()
    )
    # The checkpoint is not rewritten when a plugin or the kubelet stops, so it still names the
    # devices that were healthy until then.
    registered = [
        (resource, device_id)
        for resource, ids in (allocations.registered_devices or {}).items()
        for device_id in ids or ()
    ]
    devices = all_devices(
        healthy=located(offered.devices or ()),
        certain=[*declared, *in_use, *registered],
        hints={**recorded(allocations), **in_use, **declared},
        previous=previous.devices if previous else (),
        counts=reader.read("capacity", dump, node_counts),
    )
    pci = reader.shaped("pci", dump.get("pci"), dict[str, PciFunction])
    return tuple(replace(d, pci=pci.get(d.id)) for d in devices) if pci else tuple(devices)
