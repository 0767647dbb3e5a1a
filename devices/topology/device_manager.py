"""The device manager, one plugin resource at a time.

Devices on the same NUMA nodes (their *home*) are interchangeable, so only counts are kept. Among
homes that suit equally, the kubelet draws at random. A Stock notes such draws, and works out the
ways that they may have gone only when a later hint depends on them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import add, or_, sub

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.topology.demand import Shortage
from devices.topology.hints import Hints, hints_at_width
from devices.topology.masks import Space

MAX_SPREADS = 512

Counts = tuple[int, ...]  # by home


class Spread(Value, frozen=True):
    """Where a resource's available devices are."""

    free: Counts
    reusable: Counts  # left by the init containers of the pod being admitted


class Draw(Value, frozen=True):
    mask: int | None
    count: int
    exits: bool


class Stock(Value, frozen=True):
    resource: str
    homes: tuple[int, ...]  # masks; 0 for devices without topology
    totals: Counts  # busy and unhealthy devices too
    unlocated: int  # unhealthy devices whose home nobody has seen
    healthy: int
    held: int
    free: int
    spreads: tuple[Spread, ...]  # every possibility, before `draws`
    draws: tuple[Draw | None, ...] = ()  # None is the end of a pod
    reusable: int = 0
    truncated: bool = False  # there were more possibilities than `spreads` holds

    def alternatives(
        self, masks: Space, count: int, only_hosts: bool
    ) -> list[tuple[Hints | None, "Stock"]]:
        """Each list of hints that the kubelet may come up with, and the stock that leads to it."""
        if not any(self.homes):
            # One device with topology, even an unhealthy one, makes the rest count for nothing.
            mixed = hints_at_width(masks, self.resource, masks.covering((), count), 1)
            return [(None, self), (mixed, self)] if self.unlocated else [(None, self)]
        stock = self.settled()
        candidates = masks.within(reduce(or_, self.homes)) if only_hosts else masks.every_mask
        leads: defaultdict[int, list[Spread]] = defaultdict(list)
        for spread in stock.spreads:
            leads[candidates & self._offered(masks, spread, count)].append(spread)
        totals = tuple(zip(self.homes, self.totals, strict=True))
        widest = masks.narrowest(masks.covering(totals, count))
        narrowest = masks.narrowest(masks.covering(totals, count - self.unlocated))
        return [
            (hints_at_width(masks, self.resource, offered, width), replace(stock, spreads=(*led,)))
            for offered, led in leads.items()
            for width in range(widest, narrowest - 1, -1)
        ]

    def allocate(self, count: int, mask: int | None, exits: bool) -> "Stock":
        """Raises Shortage."""
        name, reused = self.resource, min(count, self.reusable)
        fresh = count - reused
        if not self.healthy:
            error = f"no healthy devices present; cannot allocate unhealthy devices {name}"
            raise Shortage(name, error)
        if fresh > self.free:
            error = f"requested number of devices unavailable for {name}. Requested: {fresh}"
            raise Shortage(name, f"{error}, Available: {self.free}")
        return replace(
            self,
            held=self.held + fresh,
            free=self.free - fresh,
            reusable=self.reusable + fresh if exits else self.reusable - reused,
            draws=(*self.draws, Draw(mask, count, exits)),
        )

    def with_more(self, count: int) -> "Stock":
        """With further free devices, for a stock that has only one home."""
        spreads = tuple(Spread((each.free[0] + count,), each.reusable) for each in self.spreads)
        totals, healthy, free = (self.totals[0] + count,), self.healthy + count, self.free + count
        return replace(self, totals=totals, healthy=healthy, free=free, spreads=spreads)

    def finish_pod(self) -> "Stock":
        """Devices that no later container took over stay with the pod."""
        return replace(self, reusable=0, draws=(*self.draws, None)) if self.reusable else self

    def settled(self) -> "Stock":
        """The same stock, with its draws worked out."""
        spreads, truncated = self.spreads, self.truncated
        for draw in self.draws:
            ways = (after for spread in spreads for after in self._after(spread, draw))
            tried = list(islice(ways, 8 * MAX_SPREADS))
            spreads = tuple(dict.fromkeys(tried))
            truncated |= len(spreads) > MAX_SPREADS or len(tried) == 8 * MAX_SPREADS
            spreads = spreads[:MAX_SPREADS]
        return replace(self, spreads=spreads, draws=(), truncated=truncated)

    def _offered(self, masks: Space, spread: Spread, count: int) -> int:
        available = map(add, spread.free, spread.reusable)
        offered = masks.covering(tuple(zip(self.homes, available, strict=True)), count)
        for home, reusable in zip(self.homes, spread.reusable, strict=True):
            if home and reusable:
                offered &= masks.touching(home)
        return offered

    def _after(self, spread: Spread, draw: Draw | None) -> Iterator[Spread]:
        if draw is None:
            yield Spread(spread.free, (0,) * len(self.homes))
            return
        # Reuse is forced, whatever the mask. Then each tier is emptied before the next is touched.
        from_init = min(draw.count, sum(spread.reusable))
        need, forced, choice = draw.count - from_init, [0] * len(self.homes), [0] * len(self.homes)
        for tier in range(3):
            pairs = zip(self.homes, spread.free, strict=True)
            choice = [free if suitability(home, draw.mask) == tier else 0 for home, free in pairs]
            if sum(choice) >= need:
                break
            forced, need = list(map(add, forced, choice)), need - sum(choice)
        for reused in _splits(spread.reusable, from_init):
            for drawn in _splits(choice, need):
                taken = tuple(map(add, forced, drawn))
                grown, shrunk = map(add, spread.reusable, taken), map(sub, spread.reusable, reused)
                free = tuple(map(sub, spread.free, taken))
                yield Spread(free, tuple(grown if draw.exits else shrunk))


def suitability(home: int, mask: int | None) -> int:
    """The order of drawing: devices in the mask, those elsewhere, those without topology."""
    if not (home and mask):
        return 2
    return 0 if home & mask else 1


def _splits(available: Sequence[int], count: int) -> Iterator[Counts]:
    """Every way to take `count` from the homes."""
    if count in (0, sum(available)):
        yield tuple(available) if count else (0,) * len(available)
        return
    first, rest = available[0], available[1:]
    for taken in range(min(first, count), max(0, count - sum(rest)) - 1, -1):
        for others in _splits(rest, count - taken):
            yield taken, *others
