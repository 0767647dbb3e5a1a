"""CPUs and NUMA nodes from sysfs, in the form that a node dump has them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from controlplane.agent.files import Unreadable, read_optional, read_text
from devices.inventory.quantity import parse_cpu_list

Json = dict[str, Any]


class Topology(NamedTuple):
    numa_nodes: list[Json]
    cpus: list[Json]  # those online


def read_topology(sysfs: Path) -> Topology:
    system = sysfs / "devices/system"
    try:
        folders = _numbered(system / "node", "node")
        homes = {cpu: node for node, at in folders.items() for cpu in _cpu_list(at / "cpulist")}
        cpus = [
            _cpu(system / f"cpu/cpu{cpu}", cpu, homes.get(cpu))
            for cpu in _cpu_list(system / "cpu/online")
        ]
        nodes = [_numa_node(folder, node, list(folders)) for node, folder in folders.items()]
    except (OSError, ValueError):
        raise Unreadable(f"{system} does not describe CPUs and memory as Linux does") from None
    # For a kernel built without NUMA, the kubelet takes each socket as a node.
    sockets = [_bare_node(socket) for socket in sorted({cpu["socket"] for cpu in cpus})]
    return Topology(nodes or sockets, cpus)


def _numbered(parent: Path, prefix: str) -> dict[int, Path]:
    paths = parent.glob(f"{prefix}[0-9]*")
    return dict(sorted((int(path.name.removeprefix(prefix)), path) for path in paths))


def _cpu_list(path: Path) -> tuple[int, ...]:
    return parse_cpu_list(read_text(path).rstrip("\0"))  # Some kernels end it with a NUL.


def _cpu(folder: Path, cpu: int, numa_node: int | None) -> Json:
    socket = max(0, int(read_text(folder / "topology/physical_package_id")))  # -1 if unknown
    if numa_node is None:  # Its node is offline, or there are none.
        numa_node = min(_numbered(folder, "node"), default=socket)
    return {
        "id": cpu,
        "core": int(read_text(folder / "topology/core_id")),
        "socket": socket,
        "numa_node": numa_node,
        "uncore_cache": _uncore_cache(folder),
    }


def _uncore_cache(cpu: Path) -> int | None:
    for cache in _numbered(cpu / "cache", "index").values():
        if read_optional(cache / "level") == "3" and (number := read_optional(cache / "id")):
            return int(number)
    return None


def _bare_node(node: int) -> Json:
    return {"id": node, "distances": [], "memory_bytes": None, "hugepages": {}}


def _numa_node(folder: Path, node: int, online: list[int]) -> Json:
    distances = [int(word) for word in read_optional(folder / "distance").split()]
    if len(distances) != len(online):  # The row counts offline nodes too.
        distances = [distances[other] for other in online] if len(distances) > online[-1] else []
    total = re.search(r"MemTotal:\s*(\d+) kB", read_optional(folder / "meminfo"))
    return {
        "id": node,
        "distances": distances,
        "memory_bytes": int(total[1]) << 10 if total else None,
        "hugepages": {
            _page_size(pool.name): int(read_text(pool / "nr_hugepages"))
            for pool in sorted(folder.glob("hugepages/hugepages-*kB"))
        },
    }


def _page_size(name: str) -> str:
    """`hugepages-2048kB` as Kubernetes names it: `2Mi`."""
    kib = int(name.removeprefix("hugepages-").removesuffix("kB"))
    for unit, size in (("Gi", 2**20), ("Mi", 2**10)):
        if kib % size == 0:
            return f"{kib // size}{unit}"
    return f"{kib}Ki"
