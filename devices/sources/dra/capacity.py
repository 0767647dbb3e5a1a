"""What is left of a device that claims take shares of, and of hardware that devices overlap on."""

from collections.abc import Iterator
from fractions import Fraction

from devices.inventory.dra import Offer
from devices.inventory.slots import Capacity
from devices.sources.dra.attributes import quantity_of
from devices.sources.dra.pools import Pool, Use

CounterKey = tuple[str, str]  # a set, and a counter in it


def capacities_of(offer: Offer, driver: str, uses: list[Use]) -> dict[str, Capacity]:
    """An allocation that is no share takes everything."""
    whole = any(not use.result.share_id for use in uses)
    found = {}
    for name, amount in offer.capacity.items():
        total = quantity_of(amount.value)
        spellings = {name, name.removeprefix(f"{driver}/"), f"{driver}/{name}"}
        shares = [
            quantity_of(value)
            for use in uses
            for key, value in use.result.consumed_capacity.items()
            if key in spellings
        ]
        shared_out = None if None in shares else sum(filter(None, shares), Fraction())
        used = total if whole else shared_out
        found[name] = Capacity(str(amount.value), _number(total), _number(used))
    return found


def crowded_out(pool: Pool) -> set[str]:
    """Unallocated devices that need what allocated ones have, as a GPU does with its partitions."""
    left = {
        (each.name, name): quantity_of(amount.value) or Fraction()
        for each in pool.counter_sets
        for name, amount in each.counters.items()
    }
    for name in pool.uses.keys() & pool.offers.keys():
        for key, amount in _needs(pool.offers[name][0]):
            if key in left:
                left[key] -= amount
    return {
        name
        for name, (offer, _) in pool.offers.items()
        if name not in pool.uses
        and any(amount > left.get(key, amount) for key, amount in _needs(offer))
    }


def _needs(offer: Offer) -> Iterator[tuple[CounterKey, Fraction]]:
    for use in offer.consumes_counters:
        for name, amount in use.counters.items():
            yield (use.counter_set, name), quantity_of(amount.value) or Fraction()


def _number(amount: Fraction | None) -> float | None:
    return None if amount is None else float(amount)
