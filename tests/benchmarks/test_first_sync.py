"""The first sync of a real API server, against `kubectl get pods -A -o json` on the same one."""

import os
import subprocess
import time
from functools import partial
from statistics import mean

from devices.inventory.events import Kind
from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.processes import program
from tests.support.slotboard import Server

from .fleet import Fleet, scaled
from .measure import spent_by

GUARDS = {"without agents": 0.22, "with agents": 0.3}


def kubectl_cost(control_plane):
    """CPU seconds and peak MB."""
    command = [program("kubectl"), "get", "pods", "-A", "-o", "json"]
    command += ["--kubeconfig", control_plane.kubeconfig, "--cache-dir", control_plane.folder]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, failed, usage = os.wait4(child.pid, 0)
    assert not failed
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def sync_cost(control_plane, fleet, *, slots):
    """CPU seconds and peak MB of a server, from its start until it has synced."""
    with Server(kubeconfig=control_plane.kubeconfig) as server:
        while not server.results("clusters/")[0]["synced"]:
            time.sleep(1)  # Each look is charged to the server.
        spent = spent_by(server)
        assert len(server.results("nodes/")) == fleet.nodes
        assert (len(server.results("slots/")) > fleet.nodes) == slots
    return spent


def averaged(measure, runs):
    return [mean(column) for column in zip(*(measure() for _ in range(runs)), strict=True)]


def test_first_sync(figures):
    fleet, costs = Fleet(scaled(500), pods_per_node=20), {}
    with ControlPlane() as control_plane:
        fleet.load(control_plane, [Kind.NODES, Kind.PODS])
        their_cpu, their_memory = averaged(partial(kubectl_cost, control_plane), 2)
        with Server("--no-demo") as idle:
            start_up, _ = spent_by(idle)
        costs["without agents"] = averaged(partial(sync_cost, control_plane, fleet, slots=False), 3)

        control_plane.apply(manifests("agent"))
        fleet.load(control_plane, [Kind.REPORTS, Kind.LEASES])
        costs["with agents"] = averaged(partial(sync_cost, control_plane, fleet, slots=True), 3)

    for which, (cpu, memory) in costs.items():
        name = f"first sync {which}"
        figures.ratio(f"{name}, CPU", cpu - start_up, their_cpu, at_most=0.1, guard=GUARDS[which])
        figures.ratio(f"{name}, CPU with start-up and migration", cpu, their_cpu)
        figures.ratio(f"{name}, peak memory", memory, their_memory, "MB", at_most=1 / 6)
