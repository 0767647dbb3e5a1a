"""A pool's newest generation, with the claims on it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from devices.inventory.dra import (
    CounterSet,
    Offer,
    Placed,
    ResourceClaim,
    ResourceSlice,
    Result,
    Selector,
)
from devices.sources.dra.selectors import selects
from devices.sources.plugin_rules import moves_into_pods

MAX_REMEMBERED = 16  # lists of selectors, for each pool


class Use(NamedTuple):
    claim: ResourceClaim
    result: Result


@dataclass(frozen=True)
class Pool:
    key: str  # `driver/name`; only the name can have further slashes
    generation: int
    slices: int
    expected_slices: int
    offers: dict[str, tuple[Offer, Placed]]
    counter_sets: list[CounterSet]
    uses: dict[str, list[Use]]  # by device, without admin access
    listed: bool  # false while slices cannot be read, when absence means nothing
    parts: tuple[ResourceSlice | ResourceClaim, ...] = ()  # what it was joined from
    _selected: dict[tuple[Selector, ...], dict[str, bool]] = field(default_factory=dict)

    @classmethod
    def join(
        cls,
        key: str,
        slices: list[ResourceSlice],
        claims: Sequence[ResourceClaim],
        *,
        listed: bool = True,
    ) -> Self:
        generation = max((each.spec.pool.generation for each in slices), default=0)
        newest = [each.spec for each in slices if each.spec.pool.generation == generation]
        uses: defaultdict[str, list[Use]] = defaultdict(list)
        for claim in claims:
            for result in claim.results:
                if result.pool_key == key and not claim.only_watches(result):
                    uses[result.device].append(Use(claim, result))
        return cls(
            key=key,
            generation=generation,
            slices=len(newest),
            expected_slices=max((spec.pool.resource_slice_count for spec in newest), default=0),
            offers={
                offer.name: (offer, spec if spec.node_name or spec.is_shared else offer)
                for spec in newest
                for offer in spec.devices or ()
            },
            counter_sets=[each for spec in newest for each in spec.shared_counters],
            uses=dict(uses),
            listed=listed,
            parts=(*slices, *claims),
        )

    def is_selected(self, offer: Offer, selectors: tuple[Selector, ...]) -> bool:
        """Remembered, since a pool that has not changed is used again. Raises SelectorFailed."""
        if (known := self._selected.get(selectors)) is None:
            if len(self._selected) >= MAX_REMEMBERED:
                self._selected.clear()
            known = self._selected[selectors] = {}
        if offer.name not in known:
            known[offer.name] = selects(selectors, self.driver, offer)
        return known[offer.name]

    @property
    def driver(self) -> str:
        return self.key.partition("/")[0]

    @property
    def complete(self) -> bool:
        return self.slices == self.expected_slices

    @property
    def node(self) -> str:
        """The one node that all its devices are on, if there is one."""
        nodes = {place.node_name for _, place in self.offers.values()}
        return nodes.pop() if len(nodes) == 1 else ""

    def has_lost(self, device: str) -> bool:
        """Absence from an incomplete pool proves nothing."""
        absent = self.listed and self.complete and device not in self.offers
        return absent and not self.is_in_a_pod(device)

    def is_in_a_pod(self, device: str) -> bool:
        """Whether a pod has it, and its driver lists only what is left on the node."""
        in_use = any(use.claim.status.reserved_for for use in self.uses.get(device, ()))
        return in_use and moves_into_pods(self.driver, device)


def pools_of(
    slices: Iterable[ResourceSlice], claims: Iterable[ResourceClaim], earlier: Iterable[Pool] = ()
) -> list[Pool]:
    """An `earlier` pool is kept if its slices and claims are still the same."""
    by_pool: defaultdict[str, list[ResourceSlice]] = defaultdict(list)
    for each in sorted(slices, key=lambda each: each.metadata.name):
        by_pool[each.pool].append(each)
    holders: defaultdict[str, list[ResourceClaim]] = defaultdict(list)
    for claim in claims:
        for key in {result.pool_key for result in claim.results}:
            holders[key].append(claim)
    kept = {
        pool.key: pool
        for pool in earlier
        if pool.parts == (*by_pool.get(pool.key, ()), *holders[pool.key])
    }
    return [kept.get(key) or Pool.join(key, own, holders[key]) for key, own in by_pool.items()]
