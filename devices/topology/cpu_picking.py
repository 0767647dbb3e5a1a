"""Which CPU ids the static policy picks from a pool."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice

from devices.topology.layout import Layout
from devices.topology.masks import bits, from_bits
from devices.topology.rules import ACROSS_CORES, ACROSS_NUMA, BY_CACHE, FULL_CORES


def pick(layout: Layout, pool: int, count: int, options: frozenset[str] = frozenset()) -> int:
    """`count` CPUs of a pool that has at least as many."""
    if count in (0, pool.bit_count()):
        return pool if count else 0
    if ACROSS_NUMA in options:
        group = layout.threads if FULL_CORES in options else 1
        if count % group == 0 and (spread := _across_nodes(layout, pool, count, group)):
            return spread
    return _Packer(layout, pool, count).pack(options)


class _Packer:
    def __init__(self, layout: Layout, pool: int, count: int) -> None:
        self.layout, self.pool, self.need, self.taken = layout, pool, count, 0
        self.nodes_first = len(layout.sockets) >= len(layout.nodes)

    def pack(self, options: frozenset[str]) -> int:
        layout = self.layout
        # Sockets and cores count as whole at the machine's average size, not at their own.
        per_socket = layout.cpus.bit_count() // len(layout.sockets)
        levels = [(self.nodes, None), (self.sockets, per_socket)]
        for units, size in levels if self.nodes_first else reversed(levels):
            self.take_whole(units(), size)
        if self.need and BY_CACHE in options:
            self.take_by_cache()
        if self.need and ACROSS_CORES not in options:
            self.take_whole(self.cores(), layout.threads)
        if self.need:
            for unit in self.sockets() if ACROSS_CORES in options else self.cores():
                self.take(from_bits(islice(bits(unit & self.pool), self.need)))
                if not self.need:
                    break
        return self.taken

    def take(self, cpus: int) -> None:
        self.pool &= ~cpus
        self.taken |= cpus
        self.need -= cpus.bit_count()

    def take_whole(self, units: Iterable[int], size: int | None = None) -> None:
        for unit in units:
            free = (unit & self.pool).bit_count()
            if free == (size or unit.bit_count()) and free <= self.need:
                self.take(unit & self.pool)

    def take_by_cache(self) -> None:
        layout = self.layout
        for cache in self.caches():
            if self.need >= layout.cpus.bit_count() // len(layout.caches):
                self.take_whole(self.caches())
            cores = (core & self.pool for core in layout.cores if core & cache & self.pool)
            cpus = sum(islice(cores, math.ceil(self.need / layout.threads)))
            if self.need % 2 and layout.threads > 1 and cpus.bit_count() > self.need:
                cpus ^= 1 << cpus.bit_length() - 1
            if cpus.bit_count() == self.need:
                self.take(cpus)
                return

    def ordered(self, units: Sequence[int], parents: Iterable[int] = (-1,)) -> list[int]:
        """Parent by parent, the units with fewest CPUs left first. Ties go to the lowest id."""
        pool = self.pool
        left = sorted((u for u in units if u & pool), key=lambda unit: (unit & pool).bit_count())
        return list(dict.fromkeys(u for parent in parents for u in left if u & parent & pool))

    def nodes(self) -> list[int]:
        return self.ordered(self.layout.nodes, (-1,) if self.nodes_first else self.sockets())

    def sockets(self) -> list[int]:
        return self.ordered(self.layout.sockets, self.nodes() if self.nodes_first else (-1,))

    def caches(self) -> list[int]:
        return self.ordered(self.layout.caches, self.nodes())

    def cores(self) -> list[int]:
        return self.ordered(self.layout.cores, self.sockets() if self.nodes_first else self.nodes())


def _across_nodes(layout: Layout, pool: int, count: int, group: int) -> int:
    """Even shares from as few NUMA nodes as can give them, or nothing."""
    nodes = _Packer(layout, pool, count).nodes()
    free = [(node & pool).bit_count() for node in nodes]
    groups_per_node = math.ceil(math.ceil(layout.cpus.bit_count() / group) / len(layout.nodes))
    groups = count // group
    for width in range(math.ceil(groups / groups_per_node), min(groups, len(nodes)) + 1):
        if helpings := _most_even(free, count, group, width):
            taken = 0
            for position, size in helpings:
                taken |= pick(layout, nodes[position] & pool & ~taken, size)
            return taken
    return 0


def _most_even(free: list[int], count: int, group: int, width: int) -> list[tuple[int, int]]:
    """Which node gives how many CPUs, in order of picking, to leave the nodes most alike."""
    share = count // width // group * group
    extra = (count - share * width) // group
    best: list[tuple[int, int]] = []
    best_score, seen = math.inf, set()
    for members in combinations([at for at, size in enumerate(free) if size >= share], width):
        sizes = tuple(free[at] for at in members)
        if sizes in seen or sum(size // group for size in sizes) * group < count:
            continue
        seen.add(sizes)  # Equal sizes score equally, and the first wins a tie.
        left = [size - share * (at in members) for at, size in enumerate(free)]
        floor = _deviation(_levelled(left, members, extra, group))
        for deal in _deals(left, members, extra, group):
            if best_score <= floor:
                break
            score = _deviation([size - group * deal.count(at) for at, size in enumerate(left)])
            if score < best_score:
                best_score = score
                best = [(at, share) for at in members] + [(at, group) for at in deal]
    return best


def _levelled(left: list[int], members: Sequence[int], extra: int, group: int) -> list[int]:
    """The evenest outcome of any deal, which spares trying those that cannot win."""
    left = left.copy()
    for _ in range(extra):
        left[max(members, key=left.__getitem__)] -= group
    return left


def _deals(left: list[int], members: Sequence[int], extra: int, group: int) -> Iterator[list[int]]:
    """Each way in which the kubelet tries dealing `extra` groups, round-robin, to some members."""
    if not extra:
        yield []
        return
    able = [at for at in members if left[at] >= group]
    for size in range(len(able), 0, -1):
        for subset in combinations(able, size):
            rounds = (at for turn in range(extra) for at in subset if left[at] // group > turn)
            if len(deal := list(islice(rounds, extra))) == extra:
                yield deal


def _deviation(sizes: list[int]) -> float:
    mean = _thousandths(sum(sizes) / len(sizes))
    return _thousandths(math.sqrt(sum((size - mean) ** 2 for size in sizes) / len(sizes)))


def _thousandths(value: float) -> float:
    return math.floor(value * 1000 + 0.5) / 1000  # Go rounds halves up, Python to even.
