"""A stored fleet, and the workloads that Fit is timed on."""

from functools import partial
from itertools import count

from devices.access import SYSTEM
from devices.clusters.services import registry as clusters
from devices.fleet.queries import scheduling
from devices.inventory.events import Changed, Heard, Kind, Listed, SourceState
from devices.simulations import services as simulations
from tests.support import dra
from tests.support.clusters import apart, deployment, spread
from tests.support.fleet import metadata
from tests.support.simulations import finish

from . import fleet_objects
from .fleet import PAGE, Fleet, raw
from .fleet_machines import GPU
from .measure import cold, steady

NAMESPACE = "team-00"
ZONE = "topology.kubernetes.io/zone"
APP = "app.kubernetes.io/name"
RUNS = 3


def workload(replicas=1, gpus=2, **spec):
    """Its label is that of an app that has pods all over the fleet."""
    made = deployment(replicas, "fit", NAMESPACE)
    limits = {"cpu": 4, "memory": "8Gi"} | ({GPU: gpus} if gpus else {})
    resources = {"limits": limits, "claims": [{"name": "it"}] * ("resourceClaims" in spec)}
    container = {"name": "app", "image": "app", "resources": resources}
    made["spec"]["template"] = {
        "metadata": {"labels": {APP: "web-0"}},
        "spec": {"containers": [container], **spec},
    }
    return made


def kept_apart():
    rules = apart("") | spread("", ZONE)
    [[term]] = rules["affinity"]["podAntiAffinity"].values()
    for each in (term, *rules["topologySpreadConstraints"]):
        each["labelSelector"] = {"matchLabels": {APP: "web-0"}}
    return rules


def template():
    large = f"device.capacity['{dra.DRIVER}'].memory.compareTo(quantity('40Gi')) >= 0"
    claim = dra.claim("", count=2, selectors=[{"cel": {"expression": large}}])
    return claim | {
        "kind": "ResourceClaimTemplate",
        "metadata": metadata("two-large", NAMESPACE),
        "spec": {"spec": claim["spec"]},
    }


ONE, APART, CLAIM, JOB = "one pod", "anti-affinity and spread", "a claim", "a job of 64 pods"
WORKLOADS = {
    ONE: workload(),
    APART: workload(**kept_apart()),
    CLAIM: workload(
        gpus=0, resourceClaims=[{"name": "it", "resourceClaimTemplateName": "two-large"}]
    ),
    JOB: workload(64),
}


def dra_objects(fleet):
    """Eight devices on each node, of two sizes. From none to six of them are claimed."""
    found = {Kind.CLASSES: [dra.device_class()], Kind.CLAIM_TEMPLATES: [template()]}
    for index in range(fleet.nodes):
        name, size = f"node-{index:05}", {"memory": "80Gi" if index % 5 else "24Gi"}
        devices = [
            dra.device(f"gpu-{n}", {"uuid": f"GPU-{name}-{n}"}, numa=n // 4, capacity=size)
            for n in range(8)
        ]
        found.setdefault(Kind.SLICES, []).append(dra.resource_slice(name, devices))
        for pair in range(index % 4):
            results = [dra.result(name, f"gpu-{2 * pair + n}") for n in (0, 1)]
            claim = dra.allocated(dra.claim(f"{name}-{pair}", count=2), *results)
            found.setdefault(Kind.RESOURCE_CLAIMS, []).append(claim)
    return found


class Stored:
    def __init__(self, nodes):
        self.fleet, self.cluster = Fleet(nodes, 30), clusters.register(f"fleet-{nodes}")
        self._observer, self._changes = self.fleet.replay(self.cluster), count()

    def add_dra(self):
        for kind, own in dra_objects(self.fleet).items():
            for at in range(0, len(own), PAGE):
                page = [raw(each) for each in own[at : at + PAGE]]
                self._apply([Listed(kind, page, not at, at + PAGE >= len(own), "1")])

    def change_a_hundredth(self):
        """A pod starts on each of these nodes."""
        turn, small = next(self._changes), {"cpu": "250m", "memory": "512Mi"}
        pods = [
            fleet_objects.pod(f"new-{turn}-{index}", NAMESPACE, "new", f"node-{index:05}", small)
            for index in range(turn, self.fleet.nodes, 100)
        ]
        self._apply([Changed(Kind.PODS, raw(pod), False, "3") for pod in pods])

    def first(self, manifest):
        """The cost of a process's first Fit."""
        self._apply([])
        scheduling.forget()
        return steady(cold(partial(self._fit, manifest)))

    def again(self, manifest):
        """The least cost of a later one. Before each, 1% of the nodes change."""
        costs = []
        for _ in range(RUNS):
            self.change_a_hundredth()
            costs.append(steady(partial(self._fit, manifest)))
        return min(costs)

    def _apply(self, events):
        self._observer.apply(events)
        while self._observer.busy:
            self._observer.apply([])
        self._observer.apply([Heard(kind, SourceState.WATCHING) for kind in Kind])

    def _fit(self, manifest):
        job = simulations.start(SYSTEM, "fit", cluster=self.cluster.name, pod=manifest)
        finish(job.pk)
        job.refresh_from_db()
        result = job.result
        assert len(result["nodes"]) == self.fleet.nodes
        assert result["counts"]["admitted"] > 0 == result["counts"]["unknown"], result["nodes"][-1]
        assert result["fits"]
