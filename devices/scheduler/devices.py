"""DRA's devices, and what has been taken of them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from devices.inventory import dra
from devices.inventory.objects import Node, Taint
from devices.sources.dra.attributes import quantity_of
from devices.sources.dra.pools import Pool
from devices.sources.dra.taints import taints_of
from devices.topology.verdict import PodName

Counters = dict[tuple[str, str], Fraction]  # by set and name
Shares = Mapping[str, Fraction]  # by capacity


@dataclass(eq=False, slots=True)
class Device:
    pool: Pool
    offer: dra.Offer
    place: dra.Placed
    taints: Sequence[Taint]  # those that bar it, from its driver and from rules
    counters: Counters  # what is left in its pool; all the pool's devices have the same mapping
    takings: list["Taking"] = field(default_factory=list)

    def is_reached_from(self, node: Node) -> bool:
        name, place = node.metadata.name, self.place
        if place.node_selector is not None:
            return place.node_selector.selects(name, node.metadata.labels)
        return place.all_nodes or place.node_name == name

    def attribute(self, qualified: str) -> Any:
        """With its type, as `{"int": 1}`; None if it has none of that name."""
        attributes = self.offer.attributes
        return attributes.get(qualified) or attributes.get(
            qualified.removeprefix(f"{self.pool.driver}/")
        )

    def shares_for(self, request: dra.Request) -> Shares | None:
        """What the request would take of each capacity; None if even the idle device cannot."""
        capacity, asked = self.offer.capacity, request.capacity.requests
        if not (asked or self.offer.allow_multiple_allocations):
            return {}
        if not asked.keys() <= capacity.keys():
            return None
        shares = {name: _share(amount, asked.get(name)) for name, amount in capacity.items()}
        return None if None in shares.values() else {k: v or Fraction() for k, v in shares.items()}

    def has_left(self, shares: Shares) -> bool:
        if not self.takings:
            return True
        if not self.offer.allow_multiple_allocations or any(t.shares is None for t in self.takings):
            return False
        return all(
            share + sum((t.shares or {}).get(name, 0) for t in self.takings)
            <= (quantity_of(self.offer.capacity[name].value) or 0)
            for name, share in shares.items()
        )

    def has_hardware(self) -> bool:
        """Whether its pool's other devices have left the counters that it draws on."""
        if self.takings or not self.offer.consumes_counters:
            return True
        return all(amount <= self.counters.get(key, -1) for key, amount in self._draws().items())

    def take(self, taking: "Taking") -> None:
        if not self.takings and self.offer.consumes_counters:
            self._draw(-1)
        self.takings.append(taking)

    def release(self, taking: "Taking") -> None:
        self.takings.remove(taking)
        if not self.takings and self.offer.consumes_counters:
            self._draw(1)

    def _draw(self, sign: int) -> None:
        for key, amount in self._draws().items():
            if key in self.counters:
                self.counters[key] += sign * amount

    def _draws(self) -> Counters:
        return {
            (use.counter_set, name): quantity_of(amount.value) or Fraction()
            for use in self.offer.consumes_counters
            for name, amount in use.counters.items()
        }


class Taking(NamedTuple):
    shares: Shares | None  # None if it takes the whole device
    holders: tuple[PodName, ...] = ()
    claim: tuple[str, str] = ("", "")  # of a claim that exists


class Devices:
    def __init__(
        self,
        pools: Iterable[Pool],
        rules: Sequence[dra.DeviceTaintRule],
        classes: Mapping[str, dra.DeviceClass],
    ) -> None:
        self._local: defaultdict[str, list[Device]] = defaultdict(list)
        self._shared: defaultdict[Any, list[Device]] = defaultdict(list)  # by node selector
        self.of_claims: defaultdict[tuple[str, str], list[tuple[Device, Taking]]] = defaultdict(
            list
        )
        for pool in sorted(pools, key=lambda pool: pool.key):
            counters = {
                (each.name, name): quantity_of(amount.value) or Fraction()
                for each in pool.counter_sets
                for name, amount in each.counters.items()
            }
            for offer, place in pool.offers.values():
                taints = taints_of(pool, offer, rules, classes) if rules or offer.taints else ()
                device = Device(pool, offer, place, taints, counters)
                (
                    self._shared[place.node_selector]
                    if place.is_shared
                    else self._local[place.node_name]
                ).append(device)
                if offer.name in pool.uses:
                    self._note_claims(device)

    def on(self, node: Node) -> list[Device]:
        shared = (own for own in self._shared.values() if own[0].is_reached_from(node))
        return [*self._local.get(node.metadata.name, ()), *(each for own in shared for each in own)]

    def shared(self) -> list[list[Device]]:
        """The devices that several nodes reach, grouped by which nodes those are."""
        return list(self._shared.values())

    def _note_claims(self, device: Device) -> None:
        for claim, result in device.pool.uses[device.offer.name]:
            namespace, used = claim.metadata.namespace, result.consumed_capacity
            shares = {name: quantity_of(value) or Fraction() for name, value in used.items()}
            holders = tuple(PodName(namespace, pod.name) for pod in claim.pods)
            taking = Taking(
                shares if result.share_id else None, holders, (namespace, claim.metadata.name)
            )
            device.take(taking)
            self.of_claims[taking.claim].append((device, taking))


def _share(capacity: dra.Amount, asked: Any) -> Fraction | None:
    """The amount, rounded up as the device's policy says; None if it allows no such amount."""
    whole, policy = quantity_of(capacity.value), capacity.request_policy or dra.RequestPolicy()
    share = quantity_of(
        next(each for each in (asked, policy.default, capacity.value, "") if each is not None)
    )
    if share is None or whole is None:
        return None
    if asked is not None and policy.valid_values:
        valid = (value for value in map(quantity_of, policy.valid_values) if value is not None)
        share = min((value for value in valid if value >= share), default=whole + 1)
    elif asked is not None and (bounds := policy.valid_range):
        least, most, step = map(quantity_of, (bounds.min, bounds.max, bounds.step))
        share = max(share, least or Fraction())
        if step:
            share = (least or 0) + step * math.ceil((share - (least or 0)) / step)
        whole = whole if most is None else min(whole, most)
    return share if share <= whole else None
