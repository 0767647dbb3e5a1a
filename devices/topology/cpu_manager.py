"""The CPU manager's static policy."""

import math

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.inventory.quantity import amount, parse_cpu_list
from devices.inventory.rejections import SMT_ERROR
from devices.inventory.report import KubeletSettings
from devices.topology.cpu_picking import EndlessLoop, pick
from devices.topology.demand import Ask, Shortage
from devices.topology.hints import Hints
from devices.topology.layout import Layout
from devices.topology.masks import from_bits, per_node
from devices.topology.rules import BY_SOCKET, FULL_CORES, Rules, Undecidable


class CpuManager(Value, frozen=True):
    layout: Layout
    options: frozenset[str]
    reserved: int
    free: int
    reusable: int = 0  # left by the init containers of the pod being admitted

    def hints(self, count: int) -> Hints:
        layout, masks = self.layout, self.layout.masks
        candidates = masks.within(layout.nodes_of(layout.cpus))
        # Reserved and busy CPUs count towards the width that is preferred.
        idle = candidates & masks.covering(per_node(layout.count_by_node(layout.cpus)), count)
        width = masks.narrowest(idle) if idle else len(layout.nodes)
        offered = candidates & masks.containing(layout.nodes_of(self.reusable))
        offered &= masks.covering(per_node(layout.count_by_node(self.free | self.reusable)), count)
        preferred = masks.of_width[width]
        if BY_SOCKET in self.options and (per_socket := len(layout.nodes) // len(layout.sockets)):
            sockets = tuple((layout.nodes_of(socket), 1) for socket in layout.sockets)
            fewest = math.ceil(width / per_socket)
            preferred |= masks.covering(sockets, fewest) & ~masks.covering(sockets, fewest + 1)
        return Hints("cpu", offered, offered & preferred, width)

    def allocate(self, ask: Ask, mask: int | None, rules: Rules) -> tuple["CpuManager", int]:
        """The manager afterwards, and the container's CPUs. Raises Shortage or EndlessLoop."""
        if FULL_CORES in self.options:
            self._check_whole_cores(ask.cpus, rules.minor)
        layout, pool = self.layout, self.free | self.reusable
        near = layout.cpus_on(mask or 0)
        if BY_SOCKET in self.options:
            near = sum(socket for socket in layout.sockets if socket & near)
        aligned = min((pool & near).bit_count(), ask.cpus)
        cpus = pick(layout, pool & near, aligned, rules, (mask or 0).bit_count())
        short, rest = ask.cpus - cpus.bit_count(), pool & ~cpus
        if short > rest.bit_count():
            raise Shortage(
                "cpu",
                "not enough cpus available to satisfy request: "
                f"requested={short}, available={rest.bit_count()}",
            )
        cpus |= pick(layout, rest, short, rules)
        reusable = self.reusable | cpus if ask.exits else self.reusable & ~cpus
        return replace(self, free=self.free & ~cpus, reusable=reusable), cpus

    def finish_pod(self) -> "CpuManager":
        """CPUs that no later container took over stay with the pod."""
        return replace(self, reusable=0)

    def usable(self) -> int:
        """How many CPUs a container could be given, wherever they are."""
        if FULL_CORES not in self.options:
            return self.free.bit_count()
        shared_with_system = sum(core for core in self.layout.cores if core & self.reserved)
        return (self.free & ~shared_with_system).bit_count()

    def _check_whole_cores(self, count: int, minor: int) -> None:
        threads = self.layout.threads
        # Before 1.32, the kubelet also says this when no whole core is left.
        if count % threads or (minor < 32 and not self.usable()):
            problem = f"requested {count} cpus not multiple cpus per core = {threads}"
        elif count > self.usable():
            problem = (
                f"not enough free physical CPUs: available physical CPUs = {self.usable()}, "
                f"requested CPUs = {count}, CPUs per core = {threads}"
            )
        else:
            return
        raise Shortage("cpu", f"SMT Alignment Error: {problem}", SMT_ERROR)


def reserved_cpus(layout: Layout, settings: KubeletSettings, rules: Rules) -> int:
    """The CPUs that a kubelet with these settings keeps back. Raises Undecidable."""
    try:
        if listed := parse_cpu_list(settings.reserved_system_cpus):
            return from_bits(listed) & layout.cpus
        parts = (settings.kube_reserved, settings.system_reserved)
        count = math.ceil(sum(amount("cpu", part.get("cpu", "0")) for part in parts) / 1000)
    except ValueError as error:
        raise Undecidable(f"the kubelet's reserved CPUs cannot be read: {error}") from None
    if not 0 < count <= layout.cpus.bit_count():
        raise Undecidable("the static CPU policy needs reserved CPUs, and the settings name none")
    try:
        return pick(layout, layout.cpus, count, rules)
    except (EndlessLoop, Shortage):
        raise Undecidable("the kubelet would fail to pick its reserved CPUs") from None
