"""The kubelet's verdict after the scheduler's. Nodes that are alike are judged once."""

from collections.abc import Hashable
from typing import NamedTuple

from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.scheduler.cluster import NodeInfo
from devices.topology import ADMITTED, REFUSED, Snapshot, admit, summarise
from devices.topology.demand import demand_of
from devices.topology.explanation import stall
from devices.topology.snapshot import World

UNALIGNED = "The pod fits, and asks for nothing that a kubelet aligns."


class KubeletState:
    """Compared by identity: `Kubelets` makes one for each distinct state."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot


class Outcome(NamedTuple):
    verdict: str
    summary: str
    reason: str
    after: KubeletState


class Kubelets:
    def __init__(self) -> None:
        self._states: dict[Hashable, KubeletState] = {}

    def of(self, info: NodeInfo) -> KubeletState:
        """What the scheduler has checked already is left out, unless the kubelet counts more."""
        snapshot, requested = info.snapshot, dict(info.requested)
        if all(n <= requested.get(name, 0) for world in snapshot.worlds for name, n in world.used):
            worlds = tuple(World(world.kubelet, ()) for world in snapshot.worlds)
            snapshot = replace(
                snapshot, worlds=worlds, host_ports=snapshot.host_ports - info.host_ports
            )
        return self.state(snapshot)

    def state(self, snapshot: Snapshot) -> KubeletState:
        status, report = snapshot.node.status, snapshot.report
        conditions = tuple(each.type for each in status.conditions if each.status == "True")
        key = (
            snapshot.key,
            conditions,
            status.node_info.operating_system,
            report and report.problems,
        )
        if (known := self._states.get(key)) is None:
            # The scheduler has checked labels and taints, in which like nodes differ.
            node = snapshot.node
            bare = replace(node, metadata=type(node.metadata)(), spec=type(node.spec)())
            known = self._states[key] = KubeletState(replace(snapshot, node=bare))
        return known


class Admissions:
    """One pod's."""

    def __init__(self, kubelets: Kubelets, pod: Pod) -> None:
        self._kubelets, self._pod, demand = kubelets, pod, demand_of(pod.spec)
        self._may_align = any(any(ask.amounts.values()) for ask in demand.containers)
        self._outcomes: dict[KubeletState, Outcome] = {}
        self._rooms: dict[tuple[KubeletState, int], int] = {}

    def on(self, state: KubeletState) -> Outcome:
        if state not in self._outcomes:
            self._outcomes[state] = self._judge(state)
        return self._outcomes[state]

    def room(self, state: KubeletState, most: int) -> int:
        """How many it would surely admit, one after another."""
        if (known := self._rooms.get((state, most))) is None:
            known, now = 0, state
            while known < most and (outcome := self.on(now)).verdict == ADMITTED:
                known, now = known + 1, outcome.after
            self._rooms[state, most] = known
        return known

    def _judge(self, state: KubeletState) -> Outcome:
        if state.snapshot.missing and not self._may_align:
            return Outcome(ADMITTED, UNALIGNED, "", state)
        admission = admit(state.snapshot, self._pod)
        if admission.successes and admission.stalls:  # The extender keeps it away too.
            return Outcome(REFUSED, stall(admission), "", state)
        after = self._kubelets.state(admission.after.slim())
        return Outcome(admission.verdict, summarise(admission), admission.reason, after)
