"""Making room for a pod that needs a whole node, where every node has two pods with devices."""

from devices.access import SYSTEM
from devices.clusters.services import registry as clusters
from devices.simulations import services as simulations
from tests.support.simulations import finish

from .fit_fleet import workload
from .fleet import Fleet, scaled, settle
from .measure import cost


def warm_cost(nodes):
    cluster = clusters.register(f"fleet-{nodes}")
    observer = Fleet(nodes, pods_per_node=10, holders=2).replay(cluster)
    manifest = workload(gpus=4, nodeSelector={"pool": "inference"})

    def plan():
        job = simulations.start(SYSTEM, "defragment", cluster=cluster.name, pod=manifest)
        finish(job.pk)
        job.refresh_from_db()
        assert job.result["pods"] and job.result["commands"], job.result["summary"]

    costs = []
    for _ in range(3):
        settle(observer)
        costs.append(cost(plan, runs=1))
    return min(costs)


def test_making_room(figures, db, collecting_as_a_server):
    small, large = warm_cost(scaled(500)), warm_cost(scaled(5000))

    figures.ratio("making room among ten times the nodes", large, small, at_most=12)
