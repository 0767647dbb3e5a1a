"""What a pod asks of a node, in a form that equal pods share."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from devices.inventory.base import Value
from devices.inventory.objects import Container, PodSpec
from devices.inventory.quantity import amount, is_extended, is_memory
from devices.inventory.rejections import UNEXPECTED_ERROR

Amounts = tuple[tuple[str, int], ...]  # sorted by resource

HostPorts = frozenset[tuple[int, str, str]]  # port, protocol, and address or nothing for all


class Shortage(Exception):
    """A resource manager cannot give a container what it asks. `message` is the kubelet's."""

    def __init__(
        self, resource: str, error: str, reason: str = UNEXPECTED_ERROR, why: str = ""
    ) -> None:
        self.resource, self.reason, self.why = resource, reason, why
        wrapped = f"Allocate failed due to {error}, which is unexpected"
        self.message = wrapped if reason == UNEXPECTED_ERROR else error
        super().__init__(self.message)


class Ask(Value, frozen=True):
    """What one container, or under pod scope the whole pod, wants from the resource managers."""

    container: str  # empty for the whole pod
    exits: bool  # an init container, whose resources later containers may reuse
    cpus: int  # exclusive ones
    memory: Amounts  # empty unless the pod is Guaranteed
    devices: Amounts  # every extended resource named, even at zero

    @property
    def amounts(self) -> dict[str, int]:
        return dict((*self.devices, *([("cpu", self.cpus)] if self.cpus else []), *self.memory))


class Demand(Value, frozen=True):
    containers: tuple[Ask, ...]  # in order of admission
    whole: Ask
    requests: Amounts  # as node fit counts them, with the pod itself as one of `pods`
    pod_level: bool  # it has `spec.resources`
    host_ports: HostPorts


def ports_clash(wanted: HostPorts, taken: HostPorts) -> bool:
    return any(
        ours[:2] == theirs[:2] and (ours[2] == theirs[2] or "" in (ours[2], theirs[2]))
        for ours in wanted
        for theirs in taken
    )


def frozen(amounts: Mapping[str, int]) -> Amounts:
    return tuple(sorted(amounts.items()))


def demand_of(spec: PodSpec) -> Demand:
    # A spec holds dicts and cannot be a key, but its JSON can, at a tenth of the cost of the sums.
    relevant = PodSpec(spec.containers, spec.init_containers, "", spec.resources, spec.overhead)
    return _demand(msgspec.json.encode(relevant))


@lru_cache(maxsize=4096)
def _demand(encoded: bytes) -> Demand:
    spec = msgspec.json.decode(encoded, type=PodSpec)
    order = list(spec.admission_order())
    guaranteed = spec.guaranteed

    def ask(container: Container, exits: bool = False) -> Ask:
        pinned = container.requests if guaranteed else {}
        limits = container.resources.limits.items()
        whole_cpus, fraction = divmod(pinned.get("cpu", 0), 1000)
        return Ask(
            container.name,
            exits,
            0 if fraction else whole_cpus,
            frozen({name: size for name, size in pinned.items() if is_memory(name)}),
            frozen({name: amount(name, n) for name, n in limits if is_extended(name)}),
        )

    asks = tuple(ask(container, exits) for container, exits in order)
    peak = spec.effective(lambda container: ask(container).amounts)
    # For the pod as a whole, the memory manager overlooks types that no app container names.
    apps = asks[len(spec.init_containers) :]
    memory = frozen({name: peak.get(name, 0) for each in apps for name, _ in each.memory})
    devices = frozen({name: peak.get(name, 0) for each in asks for name, _ in each.devices})
    ports = (port for container, exits in order if not exits for port in container.ports)
    return Demand(
        asks,
        Ask("", False, peak.get("cpu", 0), memory, devices),
        frozen(spec.requests() | {"pods": 1}),
        spec.pod_level,
        frozenset(
            (p.host_port, p.protocol, "" if p.host_ip == "0.0.0.0" else p.host_ip)
            for p in ports
            if p.host_port
        ),
    )
