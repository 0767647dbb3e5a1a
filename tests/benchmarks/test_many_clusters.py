"""Whether clusters that hang delay the others, and whether thousands of watches can catch up."""

import json
import statistics
import sys
import threading
import time
from contextlib import ExitStack

import psutil

from controlplane.sync.resources import RESOURCES
from devices.inventory.events import Kind
from devices.inventory.scheduling import SCHEDULING_KINDS
from tests.support import fleet
from tests.support.polling import eventually
from tests.support.slotboard import Server
from tests.support.stand_in import NODES, StandIn, kubeconfig

from .fleet import scaled

SIMULATIONS, UPDATES = 21, 105
QUIET_FOR = 20  # seconds
FROZEN_FOR = 25  # seconds, in which every watch ends
# As on a stock cluster, where DeviceTaintRules are behind a feature gate.
SERVED = [
    RESOURCES[kind].paths()[0]
    for kind in (*SCHEDULING_KINDS, Kind.CLASSES, Kind.SLICES, Kind.RESOURCE_CLAIMS)
    if kind != Kind.TAINT_RULES
]


def update_delay(server, name, remote, marker):
    """From a change in the API server until the API shows it."""
    began = time.monotonic()
    remote.put(NODES, fleet.node("gpu-a", resources={fleet.GPU: marker}))
    while server.results("nodes/", cluster=name)[0]["resources"][fleet.GPU]["total"] != marker:
        time.sleep(0.01)
    return time.monotonic() - began


def simulation_wait(server):
    """Of a fit simulation over all clusters."""
    began = time.monotonic()
    started = server.api.post("simulations/", json={"kind": "fit", "pod": fleet.pod("p", gpus=1)})
    assert started.status_code == 202, started.text
    while not (job := server.api.get(f"jobs/{started.json()['id']}/").json())["finished_at"]:
        time.sleep(0.05)  # Each look takes the server's time.
    assert job["state"] == "done", job
    return time.monotonic() - began


def recovery(server, remotes):
    """Seconds from the end of a freeze until all are watched again, and a change gets through."""
    process = psutil.Process(server.pid)
    process.suspend()
    time.sleep(FROZEN_FOR)
    began = time.monotonic()
    process.resume()
    for _, remote in remotes:
        eventually(lambda remote=remote: remote.asked(NODES)[-1].at > began, timeout=FROZEN_FOR)
    update_delay(server, *remotes[-1], 2)
    return time.monotonic() - began


def medians(server, healthy, first_marker):
    updates, simulations = [], []
    for sample in range(UPDATES):
        updates.append(update_delay(server, *healthy[sample % len(healthy)], first_marker + sample))
        if sample % (UPDATES // SIMULATIONS) == 0:
            simulations.append(simulation_wait(server))
    return statistics.median(updates), statistics.median(simulations)


def test_hanging_clusters_delay_no_other(figures):
    with ExitStack() as stack:
        stack.callback(threading.stack_size, threading.stack_size(2**20))  # one for each watch
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(0.1)  # They too would fill the machine with waiting for the GIL.
        remotes = [(f"site-{n}", stack.enter_context(StandIn())) for n in range(scaled(200))]
        server = stack.enter_context(Server("--no-demo"))
        for name, remote in remotes:
            remote.served |= {path: {} for path in SERVED}
            remote.put(NODES, fleet.node("gpu-a", resources={fleet.GPU: 1}))
            upload = {"name": name, "kubeconfig": json.dumps(kubeconfig(remote.url))}
            server.api.post("clusters/", json=upload).raise_for_status()
        server.wait_synced(timeout=600)
        hanging, healthy = remotes[: len(remotes) // 3], remotes[len(remotes) // 3 :]
        process, before = psutil.Process(server.pid), len(remotes[0][1].requests)
        share = process.cpu_percent(interval=QUIET_FOR) / 100
        asked = len(remotes[0][1].requests) - before
        figures.value(f"cores used by {len(remotes)} quiet clusters", share)
        figures.value("requests a second to each", asked / QUIET_FOR)
        figures.value("threads", process.num_threads())
        figures.value("memory, MB", process.memory_info().rss / 2**20)
        calm = medians(server, healthy, 100)

        for _, remote in hanging:
            remote.hanging = True
        names = {name for name, _ in hanging}

        def noticed():
            time.sleep(1)
            return {each["name"] for each in server.results("clusters/") if each["stale"]} == names

        eventually(noticed, timeout=180)
        troubled = medians(server, healthy, 300)
        figures.ratio("recovery from a freeze", recovery(server, healthy), FROZEN_FOR, at_most=1)

    for what, ours, baseline in zip(("update delay", "simulation"), troubled, calm, strict=True):
        figures.ratio(f"{what}, a third of the clusters hanging", ours, baseline, at_most=1.5)
