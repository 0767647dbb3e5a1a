"""Everything known of one node at one moment."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from devices.inventory.base import Value
from devices.inventory.grants import Occupancy, occupancy
from devices.inventory.objects import Node, Pod
from devices.inventory.report import Report
from devices.inventory.slots import AgentState, Sighting, Witness
from devices.inventory.zones import NodeResourceTopology

DeviceKey = tuple[str, str]  # resource and id


class NodeFacts(Value, frozen=True):
    node: Node
    report: Report | None
    agent: AgentState
    pods: tuple[Pod, ...]  # bound to it, finished ones too, oldest first
    occupancy: Occupancy  # without a report, every unfinished pod is unreported
    zones: NodeResourceTopology | None = None  # only where there is no report
    assumed: frozenset[str] = frozenset()  # uids among `pods` whose binding is not seen yet

    @classmethod
    def join(cls, node: Node, report: Report | None, fresh: bool, pods: Iterable[Pod]) -> Self:
        bound = tuple(pods)
        agent = AgentState.FRESH if fresh else AgentState.SILENT
        joined = occupancy(report or Report(), bound)
        return cls(node, report, AgentState.NONE if report is None else agent, bound, joined)

    @property
    def name(self) -> str:
        return self.node.metadata.name

    @property
    def fresh(self) -> bool:
        return self.agent == AgentState.FRESH

    def unreported_requests(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for pod in self.occupancy.unreported:
            total.update(pod.node_requests())
        return total

    def sightings(self) -> dict[DeviceKey, list[Sighting]]:
        """The kubelet's word on each device id: one holder for each pod.

        A container that inherits a device from an init container is its holder.
        """
        found: dict[DeviceKey, list[Sighting]] = {}
        for entry in self.occupancy.admitted:
            if not any(grant.devices for grant in entry.grants):
                continue
            pod, exited = entry.pod, entry.exited
            containers = {
                (resource, device_id): grant.container
                for grant in sorted(entry.grants, key=lambda grant: grant.container not in exited)
                for resource, ids in grant.devices.items()
                for device_id in ids
            }
            holder = entry.namespace, entry.name, pod.metadata.uid if pod else ""
            for key, container in containers.items():
                sighting = Sighting(Witness.KUBELET, self.name, key[0], *holder, container)
                found.setdefault(key, []).append(sighting)
        return found
