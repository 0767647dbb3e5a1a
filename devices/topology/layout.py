"""A machine's CPUs, by NUMA node, socket, cache and core. A set of CPUs has one bit for each id."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

from devices.inventory.report import Cpu
from devices.topology.masks import Space, bits, from_bits, lowest, space
from devices.topology.rules import Undecidable

K = TypeVar("K", bound=Hashable)


class Layout:
    """Made by `layout_of`, which shares one among equal machines, so it compares by identity."""

    def __init__(self, numa_ids: tuple[int, ...], cpus: Sequence[Cpu]) -> None:
        self.numa_ids = numa_ids
        self._positions = {numa_id: position for position, numa_id in enumerate(numa_ids)}
        by_node = _group(cpus, lambda cpu: cpu.numa_node)
        by_socket = _group(cpus, lambda cpu: cpu.socket)
        if strays := by_node.keys() - numa_ids:
            raise Undecidable(f"some CPUs are on NUMA node {min(strays)}, which is not described")
        self.cpus = from_bits(cpu.id for cpu in cpus)
        if self.cpus.bit_count() < len(cpus) or len(self._positions) < len(numa_ids):
            raise Undecidable("a CPU or a NUMA node is described twice")
        self.node_cpus = [by_node.get(numa_id, 0) for numa_id in numa_ids]
        # Each level lists its units in order of id. A core's id is that of its lowest CPU.
        self.nodes = [unit for unit in self.node_cpus if unit]
        self.sockets = [by_socket[socket] for socket in sorted(by_socket)]
        self.cores = sorted(_group(cpus, lambda cpu: (cpu.socket, cpu.core)).values(), key=lowest)
        self.caches = _caches(cpus)
        self.threads = len(cpus) // max(len(self.cores), 1)

    @property
    def masks(self) -> Space:
        return space(len(self.numa_ids))

    def mask_of(self, numa_ids: Iterable[int]) -> int:
        """An id that the machine lacks gets a bit that lies outside every mask."""
        return from_bits(self._positions.get(numa_id, len(self.numa_ids)) for numa_id in numa_ids)

    def ids_of(self, mask: int) -> tuple[int, ...]:
        return tuple(numa_id for at, numa_id in enumerate(self.numa_ids) if mask >> at & 1)

    def cpus_on(self, mask: int) -> int:
        return sum(self.node_cpus[node] for node in bits(mask))

    def nodes_of(self, cpus: int) -> int:
        return sum(1 << node for node, unit in enumerate(self.node_cpus) if unit & cpus)

    def count_by_node(self, cpus: int) -> list[int]:
        return [(unit & cpus).bit_count() for unit in self.node_cpus]


@lru_cache(maxsize=512)
def layout_of(numa_ids: tuple[int, ...], cpus: tuple[Cpu, ...]) -> Layout:
    """Raises Undecidable."""
    return Layout(numa_ids, cpus)


def _group(cpus: Iterable[Cpu], key: Callable[[Cpu], K]) -> dict[K, int]:
    units: defaultdict[K, int] = defaultdict(int)
    for cpu in cpus:
        units[key(cpu)] |= 1 << cpu.id
    return units


def _caches(cpus: Sequence[Cpu]) -> list[int]:
    cache_sizes = Counter(cpu.uncore_cache for cpu in cpus)
    node_sizes = Counter(cpu.numa_node for cpu in cpus)

    def cache(cpu: Cpu) -> int:
        # cAdvisor reports an L3 as large as its NUMA node as the node's own, not as an uncore
        # cache, and the kubelet then falls back on the socket.
        if cpu.uncore_cache is None or cache_sizes[cpu.uncore_cache] == node_sizes[cpu.numa_node]:
            return cpu.socket
        return cpu.uncore_cache

    return [unit for _, unit in sorted(_group(cpus, cache).items())]
