"""A simulated cluster, and the scenes that play in it."""

from controlplane.demo.api_server import ApiServer
from controlplane.demo.machine import Machine
from devices.inventory.events import Event
from devices.inventory.report import Report
from devices.models import Cluster


class Site(ApiServer):
    """An API server with its nodes."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.machines: dict[str, Machine] = {}

    def add_machine(
        self,
        name: str,
        report: Report,
        labels: dict[str, str] | None = None,
        *,
        has_agent: bool = True,
    ) -> Machine:
        self.machines[name] = Machine(self, name, report, labels or {}, has_agent)
        return self.machines[name]

    def news(self) -> list[Event]:
        for machine in self.machines.values():
            machine.renew()
        return super().news()


class Scene:
    """A part of the demo. It creates its first objects when it is constructed."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def declare(self) -> None:
        """Add what people would, once the cluster is synced. It runs again at each start."""

    def step(self) -> None:
        """Let a moment pass."""
