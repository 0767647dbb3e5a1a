"""Simulated clusters. Their objects enter through the Observer, as a real cluster's do."""

import threading
from contextlib import suppress

from controlplane.cli import CommandError
from controlplane.demo.bindings import Pickers
from controlplane.demo.claims import Claims
from controlplane.demo.dra import DraNodes, MigNode
from controlplane.demo.edge_site import EdgeSite
from controlplane.demo.exporters import CountedNode, IdleNotebooks
from controlplane.demo.gpu_fleet import GpuFleet
from controlplane.demo.months import Months
from controlplane.demo.people import People
from controlplane.demo.racks import Racks
from controlplane.demo.refusals import Refusals
from controlplane.demo.service import ServiceStories
from controlplane.demo.site import Scene, Site
from controlplane.demo.slot_faults import SlotFaults
from controlplane.demo.sorters import Sorters
from controlplane.demo.teams import EdgeTeams, GpuTeams
from controlplane.demo.waits import Waits
from devices.clusters.services import registry as clusters
from devices.core import leases
from devices.models import Cluster
from devices.observe import Observer

STEP = 1.5  # seconds

# Each cluster's scenes start in this order, so a later one may use an earlier one's machines.
SCENES: dict[str, list[type[Scene]]] = {
    "demo-gpu": [
        GpuFleet,
        CountedNode,
        IdleNotebooks,
        DraNodes,
        MigNode,
        Refusals,
        Claims,
        Racks,
        Waits,
        GpuTeams,
        Months,
        ServiceStories,
        People,
    ],
    "demo-edge": [EdgeSite, Pickers, Sorters, SlotFaults, EdgeTeams],
}


def register_demo() -> list[Cluster]:
    if Cluster.objects.filter(demo=False).exists():
        raise CommandError("This database holds real clusters, which never mix with the demo.")
    return [clusters.register(name, demo=True) for name in SCENES]


class Play:
    """One cluster's scenes, from their beginning."""

    def __init__(self, cluster: Cluster, observer: Observer) -> None:
        self._site, self._observer = Site(cluster), observer
        self._scenes = [scene(self._site) for scene in SCENES[cluster.name]]
        observer.apply(self._site.listing())
        self._deliver()
        for scene in self._scenes:
            scene.declare()

    def step(self) -> None:
        self._site.steps += 1
        for scene in self._scenes:
            scene.step()
        self._deliver()

    def _deliver(self) -> None:
        self._observer.apply(self._site.news())
        while self._observer.busy:
            self._observer.apply([])


def run_turn(cluster_id: int, stop: threading.Event) -> bool:
    """Play until stopped. False if somebody else is."""
    lease = leases.take(cluster_id)
    if lease is None:
        return False
    try:
        with suppress(leases.LeaseLost):
            play = Play(lease.cluster, Observer(lease))
            while not stop.wait(STEP):
                play.step()
    finally:
        leases.release(lease)
    return True
