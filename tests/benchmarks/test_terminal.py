"""`slotboard why` and `slotboard get`, against kubectl on the same API server."""

import os
import subprocess
import time

from devices.inventory.events import Kind
from tests.support import ROOT
from tests.support.control_plane import ControlPlane
from tests.support.manifests import manifests
from tests.support.processes import program
from tests.support.scheduling import gpu_pod
from tests.support.slotboard import SLOTBOARD, Server, clean_environment

from .fleet import Fleet, scaled
from .measure import wait_until_quiet


def spent(command, folder, runs=1, **variables):
    """The least CPU seconds and the least elapsed seconds; and the output."""
    cpu, elapsed, output = [], [], folder / "output"
    for _ in range(runs):
        began, environment = time.monotonic(), clean_environment(folder, **variables)
        with output.open("wb") as file:
            child = subprocess.Popen(command, stdout=file, cwd=ROOT, env=environment)
            _, failed, usage = os.wait4(child.pid, 0)
        assert not failed
        cpu.append(usage.ru_utime + usage.ru_stime)
        elapsed.append(time.monotonic() - began)
    with output.open() as file:
        return min(cpu), min(elapsed), file.read(1 << 20)


def test_why_and_get(figures, tmp_path):
    fleet = Fleet(scaled(500), pods_per_node=20)
    with ControlPlane() as cluster:
        cluster.apply(manifests("agent"))
        fleet.load(cluster, [Kind.NODES, Kind.PODS, Kind.REPORTS])
        kubectl = [program("kubectl"), "--kubeconfig", cluster.kubeconfig, "get"]
        their_cpu, _, _ = spent([*kubectl, "pods", "-A", "-o", "json"], tmp_path)

        for count in range(1, 9):
            cluster.create(gpu_pod(f"waits-{count}", count, resource="nvidia.com/gpu"))
        fleet.load(cluster, [Kind.LEASES])
        cpu, _, printed = spent([*SLOTBOARD, "why", "--kubeconfig", cluster.kubeconfig], tmp_path)
        assert printed.count("waits-") == 8 and "not reported recently" not in printed
        figures.ratio("why with no server, CPU", cpu, their_cpu, at_most=1 / 4)

        with Server(kubeconfig=cluster.kubeconfig) as server:
            server.wait_synced()
            wait_until_quiet(server)
            _, theirs, _ = spent([*kubectl, "nodes"], tmp_path, runs=7)
            access = {"SLOTBOARD_URL": server.url, "SLOTBOARD_TOKEN": server.token}
            _, ours, printed = spent([*SLOTBOARD, "get", "nodes"], tmp_path, runs=7, **access)
        assert len(printed.splitlines()) == fleet.nodes + 1
        figures.ratio("get nodes, elapsed", ours, theirs, at_most=3)
