"""The real kube-scheduler with the extender, against the same scheduler without it."""

import json
import random
import time
from itertools import islice
from pathlib import Path
from statistics import mean

import psutil

from controlplane import kube
from devices.inventory.events import Kind
from tests.support.control_plane import ControlPlane
from tests.support.lab import Lab
from tests.support.manifests import manifests
from tests.support.polling import eventually
from tests.support.scheduling import Extended, gpu_pod

from .fleet import Fleet, scaled
from .fleet_machines import GPU

MACHINE = Path(__file__).parents[1] / "data/scenarios/runaway/gpu-a.json"


def pods_per_second(stage, sizes, *, extender):
    """From the first binding to the last, with every pod waiting when the scheduler starts."""
    namespace = stage.cluster.namespace()
    for number, gpus in enumerate(sizes):
        stage.cluster.create(gpu_pod(f"pod-{number}", gpus, namespace=namespace, resource=GPU))
    path, bound = f"/api/v1/namespaces/{namespace}/pods", {"fieldSelector": "spec.nodeName!="}
    with (
        kube.connect(stage.cluster.kubeconfig) as client,
        client.watch(path, bound, timeout=120) as events,
        stage.scheduler(extender=extender, resource=GPU),
    ):
        added = (line for line in events if line.startswith(b'{"type":"ADDED"'))
        times = [time.monotonic() for _ in islice(added, len(sizes))]
    return (len(sizes) - 1) / (times[-1] - times[0]), path


def test_scheduling_rate(figures, tmp_path):
    fleet = Fleet(scaled(500), pods_per_node=10)
    sizes = random.Random(0).choices([1, 2], [3, 1], k=fleet.nodes)
    with ControlPlane() as cluster:
        cluster.apply(manifests("agent"))
        fleet.load(cluster)
        with Extended(cluster, tmp_path) as stage:
            eventually(lambda: len(stage.server.results("nodes/")) == fleet.nodes)
            fleet.load(cluster, [Kind.LEASES])
            eventually(lambda: len(stage.server.results("nodes/", agent="fresh")) == fleet.nodes)
            before = stage.free(GPU)

            alone, path = pods_per_second(stage, sizes, extender=False)
            cluster.request("DELETE", path, {"gracePeriodSeconds": 0})
            eventually(lambda: stage.free(GPU) == before)

            server = psutil.Process(stage.server.pid)
            idle = sum(server.cpu_times()[:2])
            extended, _ = pods_per_second(stage, sizes, extender=True)
            spent = sum(server.cpu_times()[:2]) - idle
            claims = stage.server.results("claims/", state="assumed")
            assert sum(claim["by_extender"] for claim in claims) == len(sizes)

    name = "pods a second with the extender"
    figures.ratio(name, extended, alone, "pods/s", at_least=0.85, guard=0.5)
    figures.value("the server's CPU for each pod, ms", 1000 * spent / len(sizes))


def play(stage, stream, *, extender):
    """Refusals, and the mean of GPUs in use. A pod that cannot start at once is given up."""
    lab, running, refusals, in_use = stage.cluster, {}, 0, []
    namespace = lab.namespace()

    def outcome(pod):
        status = lab.get(pod)["status"]
        waits = any(c.get("reason") == "Unschedulable" for c in status.get("conditions", ()))
        return "Unschedulable" if waits else status["phase"] != "Pending" and status["phase"]

    def settle():
        used = sum(gpus for _, gpus, _ in running.values())
        eventually(lambda: sum(stage.free().values()) == 8 * len(lab.nodes) - used)
        return used

    with stage.scheduler(extender=extender):
        for step, (gpus, lifetime) in enumerate(stream):
            for key in [key for key, (_, _, end) in running.items() if end <= step]:
                lab.delete(running.pop(key)[0])
            settle()
            pod = lab.create(gpu_pod(f"pod-{step}", gpus, namespace=namespace))
            result = eventually(lambda pod=pod: outcome(pod))
            if result == "Running":
                running[step] = pod, gpus, step + lifetime
            else:
                refusals += result == "Failed"
                lab.delete(pod)
            in_use.append(settle())
    for pod, _, _ in running.values():
        lab.delete(pod)
    return refusals, mean(in_use)


def test_a_mixed_stream(figures, tmp_path):
    draw = random.Random(0)
    stream = [(draw.choice([1, 2, 4]), draw.randint(2, 16)) for _ in range(50)]
    machines = [json.loads(MACHINE.read_text()) | {"name": f"gpu-{name}"} for name in "abc"]
    with Lab(*machines) as lab, Extended(lab, tmp_path) as stage:
        stage.wait_until_free(8)
        refusals_alone, used_alone = play(stage, stream, extender=False)
        refusals, used = play(stage, stream, extender=True)

    figures.value("kubelet refusals without the extender", refusals_alone, f"of {len(stream)} pods")
    figures.value("kubelet refusals with the extender", refusals, f"of {len(stream)}", at_most=0)
    figures.ratio("mean GPUs in use with the extender", used, used_alone, "GPUs", at_least=1)
