"""Finding devices on one node for a pod's claims, in the scheduler's order."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from devices.inventory import dra
from devices.scheduler.devices import Device, Shares, Taking
from devices.sources.dra.attributes import values_of
from devices.sources.dra.selectors import SelectorFailed
from devices.topology.constraints import tolerates

MAX_STEPS = 20_000  # for one pod on one node


class Undecided(Exception):
    """The search cannot give an answer. The message is part of a sentence."""


@dataclass(eq=False)
class Option:
    """One way to meet a request: the request itself, or an entry of `firstAvailable`."""

    claim: str
    name: str
    request: dra.Request
    device_class: dra.DeviceClass
    constraints: Sequence[dra.Constraint]  # those of its claim that cover it
    _matches: dict[Device, Shares | None] = field(default_factory=dict)

    @property
    def wants_all(self) -> bool:
        return self.request.allocation_mode == "All"

    def is_of_class(self, device: Device) -> bool:
        return device.pool.is_selected(device.offer, self.device_class.spec.selectors)

    def shares_of(self, device: Device) -> Shares | None:
        """None unless the device matches. Raises SelectorFailed."""
        if device not in self._matches:
            own = self.request.selectors
            chosen = self.is_of_class(device) and device.pool.is_selected(device.offer, own)
            self._matches[device] = device.shares_for(self.request) if chosen else None
        return self._matches[device]

    def tolerates(self, device: Device) -> bool:
        taints = device.taints
        return not taints or all(tolerates(self.request.tolerations, taint) for taint in taints)

    def can_have(self, device: Device) -> bool:
        """As things stand, and constraints aside."""
        watching = self.request.admin_access
        if device.takings and not (watching or device.offer.allow_multiple_allocations):
            return False  # The scheduler does not even run the selectors on it.
        shares = self.shares_of(device)
        if shares is None or not self.tolerates(device):
            return False
        return watching or (device.has_left(shares) and device.has_hardware())


class Pick(NamedTuple):
    option: Option
    device: Device
    taking: Taking | None  # None for admin access, which takes nothing

    def take(self) -> None:
        if self.taking:
            self.device.take(self.taking)

    def release(self) -> None:
        if self.taking:
            self.device.release(self.taking)


def allocate(requests: Sequence[Sequence[Option]], devices: Sequence[Device]) -> list[Pick] | None:
    """One option of each request, with its devices. It leaves them as it found them.

    Raises Undecided or SelectorFailed.
    """
    search = _Search(requests, devices)
    try:
        return list(search.picks) if search.meet(0) else None
    finally:
        for pick in search.picks:
            pick.release()


def times_met(requests: Sequence[Sequence[Option]], devices: Sequence[Device], most: int) -> int:
    """For how many pods in a row they are surely met. It leaves the devices as it found them."""
    searches = [_Search(requests, devices)]
    with suppress(SelectorFailed, Undecided):
        if option := _any_will_do(requests, devices):
            return min(most, sum(map(option.can_have, devices)) // option.request.count)
        while len(searches) <= most and searches[-1].meet(0):
            searches.append(_Search(requests, devices))
    for search in searches:
        for pick in search.picks:
            pick.release()
    return len(searches) - 1


def _any_will_do(requests: Sequence[Sequence[Option]], devices: Sequence[Device]) -> Option | None:
    """The only option, if it takes some whole devices and no choice of them bars another."""
    option, *others = (each for options in requests for each in options)
    request = option.request
    if others or option.constraints or option.wants_all or request.admin_access:
        return None
    linked = any(d.offer.allow_multiple_allocations or d.offer.consumes_counters for d in devices)
    return option if not linked and 0 < request.count <= dra.MOST_ALLOCATED else None


class _Search:
    def __init__(self, requests: Sequence[Sequence[Option]], devices: Sequence[Device]) -> None:
        self._requests, self._devices, self._steps = requests, devices, MAX_STEPS
        self.picks: list[Pick] = []

    def meet(self, index: int) -> bool:
        """Whether the requests from this one on can be met. If so, their picks stay."""
        if index == len(self._requests):
            return True
        for option in self._requests[index]:
            free, count = [d for d in self._devices if option.can_have(d)], option.request.count
            if option.wants_all:
                count = sum(option.shares_of(device) is not None for device in self._devices)
            held = sum(pick.option.claim == option.claim for pick in self.picks)
            if 0 < count <= dra.MOST_ALLOCATED - held and self._pick(index, option, free, count):
                return True
        return False

    def _pick(self, index: int, option: Option, free: Sequence[Device], count: int) -> bool:
        if not count:
            return self.meet(index + 1)
        for position in range(len(free) - count + 1):
            self._steps -= 1
            if self._steps < 0:
                raise Undecided(f"the search for devices passed its limit of {MAX_STEPS:,} steps")
            device = free[position]
            if not (option.can_have(device) and self._keeps_constraints(option, device)):
                continue
            shares = option.shares_of(device) if device.offer.allow_multiple_allocations else None
            pick = Pick(option, device, None if option.request.admin_access else Taking(shares))
            pick.take()
            self.picks.append(pick)
            if self._pick(index, option, free[position + 1 :], count - 1):
                return True
            self.picks.pop().release()
        return False

    def _keeps_constraints(self, option: Option, device: Device) -> bool:
        for constraint in option.constraints:
            name = constraint.match_attribute or constraint.distinct_attribute
            own = _values(device.attribute(name))
            others = [_values(each.attribute(name)) for each in self._under(option, constraint)]
            if constraint.match_attribute:
                kept = bool(own.intersection(*others))
            else:
                kept = bool(own) and all(own.isdisjoint(each) for each in others)
            if not kept:
                return False
        return True

    def _under(self, option: Option, constraint: dra.Constraint) -> Iterator[Device]:
        for pick in self.picks:
            if pick.option.claim == option.claim and constraint in pick.option.constraints:
                yield pick.device


def _values(attribute: Any) -> set[tuple[str, Any]]:
    """Each with its type; none if the attribute is missing or cannot be read."""
    try:
        return {(next(iter(attribute)).removesuffix("s"), each) for each in values_of(attribute)}
    except ValueError:
        return set()
