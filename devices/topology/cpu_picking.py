"""Which CPU ids the static policy picks from a pool."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, islice, zip_longest
from typing import NamedTuple

from devices.topology.demand import Shortage
from devices.topology.layout import Layout
from devices.topology.masks import bits, from_bits
from devices.topology.rules import ACROSS_CORES, ACROSS_NUMA, BY_CACHE, FULL_CORES, Rules

# The releases that changed the picking.
ODD_COUNTS_IN_A_CACHE = 34
REWORKED_SPREADING = 38  # kubernetes#139456, #140730, #140766 and #141238


class EndlessLoop(Exception):
    """The kubelet would never finish dealing out these CPUs."""


def pick(layout: Layout, pool: int, count: int, rules: Rules, hinted: int = 0) -> int:
    """`count` CPUs of a pool that has at least as many. Raises EndlessLoop or Shortage.

    `hinted` is the number of NUMA nodes in the container's affinity.
    """
    if count in (0, pool.bit_count()):
        return pool if count else 0
    if ACROSS_NUMA in rules.cpu_options:
        group = layout.threads if FULL_CORES in rules.cpu_options else 1
        if count % group == 0 and (
            spread := _across_nodes(layout, pool, count, group, rules.minor, hinted)
        ):
            return spread
    return _Packer(layout, pool, count, rules.minor).pack(rules.cpu_options)


class _Packer:
    def __init__(self, layout: Layout, pool: int, count: int, minor: int) -> None:
        self.layout, self.pool, self.need, self.taken = layout, pool, count, 0
        self.minor, self.nodes_first = minor, len(layout.sockets) >= len(layout.nodes)

    def pack(self, options: frozenset[str] = frozenset()) -> int:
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
            for unit in self.across_cores() if ACROSS_CORES in options else self.cores():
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
        layout, odd = self.layout, self.minor >= ODD_COUNTS_IN_A_CACHE
        for cache in self.caches():
            if self.need >= layout.cpus.bit_count() // len(layout.caches):
                self.take_whole(self.caches())
            cores = (core & self.pool for core in layout.cores if core & cache & self.pool)
            cpus = sum(islice(cores, (math.ceil if odd else int)(self.need / layout.threads)))
            if odd and self.need % 2 and layout.threads > 1 and cpus.bit_count() > self.need:
                cpus ^= 1 << cpus.bit_length() - 1
            if cpus.bit_count() == self.need:
                self.take(cpus)
                return

    def across_cores(self) -> list[int]:
        """Socket by socket: by id, which suits only some numberings, or later a thread a core."""
        if self.minor < REWORKED_SPREADING:
            return self.sockets()
        order = []
        for socket in self.sockets():
            threads = (bits(core & self.pool) for core in self.ordered(self.layout.cores, [socket]))
            order += [1 << cpu for turn in zip_longest(*threads) for cpu in turn if cpu is not None]
        return order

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


def _across_nodes(
    layout: Layout, pool: int, count: int, group: int, minor: int, hinted: int
) -> int:
    """Even shares from as few NUMA nodes as can give them, or nothing."""
    nodes = _Packer(layout, pool, count, minor).nodes()
    free = [(node & pool).bit_count() for node in nodes]
    groups_per_node = math.ceil(math.ceil(layout.cpus.bit_count() / group) / len(layout.nodes))
    groups, reworked = count // group, minor >= REWORKED_SPREADING
    narrowest, widest = math.ceil(groups / groups_per_node), min(groups, len(nodes))
    if reworked and narrowest < hinted <= widest:
        narrowest = hinted
    for width in range(narrowest, widest + 1):
        if plan := _most_even(free, count, group, width, flawed=not reworked):
            return _deal_out(layout, [node & pool for node in nodes], count, group, plan, minor)
    return 0


class _Plan(NamedTuple):
    """NUMA nodes by their position in the order of picking."""

    members: tuple[int, ...]  # each gives an even share
    donors: tuple[int, ...]  # these give the rest in turn


def _deal_out(
    layout: Layout, nodes: list[int], count: int, group: int, plan: _Plan, minor: int
) -> int:
    taken, share = 0, count // len(plan.members) // group * group

    def take(at: int, size: int) -> bool:
        nonlocal taken
        if enough := (nodes[at] & ~taken).bit_count() >= size:
            taken |= _Packer(layout, nodes[at] & ~taken, size, minor).pack()
        return enough

    for at in plan.members:
        take(at, share)
    extra = (count - share * len(plan.members)) // group
    while before := extra:
        for at in plan.donors:
            extra -= bool(extra and take(at, group))
        if extra == before:
            raise EndlessLoop
    if short := count - taken.bit_count():
        why = f"the kubelet miscounts when it spreads {count} CPUs over these NUMA nodes"
        error = f"accounting error, not enough CPUs allocated, remaining: {short}"
        raise Shortage("cpu", error, why=why)
    return taken


def _most_even(
    free: list[int], count: int, group: int, width: int, *, flawed: bool
) -> _Plan | None:
    """The plan that leaves the nodes most alike, with the two flaws of kubelets before 1.38."""
    share = count // width // group * group
    extra = (count - share * width) // group
    may_loop = flawed and sum(size % group for size in free) >= group
    best, best_able, best_score, seen = None, list[int](), math.inf, set()
    for members in combinations([at for at, size in enumerate(free) if size >= share], width):
        sizes = tuple(free[at] for at in members)
        if sizes in seen or sum(size // group for size in sizes) * group < count:
            continue
        seen.add(sizes)  # Equal sizes score equally, and the first wins a tie.
        left = [size - share * (at in members) for at, size in enumerate(free)]
        if may_loop and best_score and _loops([left[at] for at in members], extra, group):
            raise EndlessLoop
        floor = _deviation(_levelled(left, members, extra, group))
        able = [at for at in members if left[at] >= group]
        for donors, deal in _deals(left, able, extra, group):
            if best_score <= floor:
                break
            score = _deviation([size - group * deal.count(at) for at, size in enumerate(left)])
            if score < best_score:
                best, best_able, best_score = _Plan(members, donors), able, score
    if not (best and flawed):
        return best
    members = _overwritten(best.members, range(len(free)), stops=not best_score)
    return _Plan(members, _overwritten(best.donors, best_able, stops=False))


def _overwritten(best: tuple[int, ...], among: Sequence[int], *, stops: bool) -> tuple[int, ...]:
    """What becomes of the best combination, which the kubelet keeps without copying it.

    Go's `append` moves a slice only as it grows past 1, 2, 4 or 8 items, so later combinations that
    start alike write over its end (kubernetes#141238). If the search `stops`, only the next does.
    """
    kept = max((size + 1 for size in (2, 4, 8) if size < len(best)), default=len(best))
    if kept == len(best):
        return best
    ends = combinations([at for at in among if at > best[kept - 1]], len(best) - kept)
    later = [end for end in ends if end > best[kept:]]
    return best[:kept] + later[0 if stops else -1] if later else best


def _loops(left: list[int], extra: int, group: int) -> bool:
    """Whether some nodes have the CPUs for the `extra` groups, but not in whole groups.

    The kubelet checks only the former, and then deals until none is left (kubernetes#140730).
    """
    most_cpus = {0: 0}  # by the number of whole groups in a subset
    for size in (size for size in left if size >= group):
        for groups, cpus in list(most_cpus.items()):
            if (more := groups + size // group) < extra:
                most_cpus[more] = max(most_cpus.get(more, 0), cpus + size)
    return extra > 0 and max(most_cpus.values()) >= extra * group


def _levelled(left: list[int], members: Sequence[int], extra: int, group: int) -> list[int]:
    """The evenest outcome of any deal, which spares trying those that cannot win."""
    left = left.copy()
    for _ in range(extra):
        left[max(members, key=left.__getitem__)] -= group
    return left


def _deals(
    left: list[int], able: Sequence[int], extra: int, group: int
) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Each subset that the kubelet tries for the `extra` groups, and the node that gives each."""
    if not extra:
        yield (), []
        return
    for size in range(len(able), 0, -1):
        for subset in combinations(able, size):
            rounds = (at for turn in range(extra) for at in subset if left[at] // group > turn)
            if len(deal := list(islice(rounds, extra))) == extra:
                yield subset, deal


def _deviation(sizes: list[int]) -> float:
    mean = _thousandths(sum(sizes) / len(sizes))
    return _thousandths(math.sqrt(sum((size - mean) ** 2 for size in sizes) / len(sizes)))


def _thousandths(value: float) -> float:
    return math.floor(value * 1000 + 0.5) / 1000  # Go rounds halves up, Python to even.
