"""kube-scheduler's own time for the pods that Fit is timed on, among the same nodes."""

import json
import re
import ssl
from contextlib import contextmanager

import httpx

from devices.inventory.events import Kind
from tests.support import dra
from tests.support.control_plane import ControlPlane
from tests.support.polling import eventually
from tests.support.processes import Process, free_port, program

from .fit_fleet import CLAIM, JOB, NAMESPACE, WORKLOADS, Stored, dra_objects, template
from .fleet import put_in_etcd, scaled

SAMPLES = 11
FOLDERS = {
    Kind.CLASSES: "deviceclasses",
    Kind.SLICES: "resourceslices",
    Kind.RESOURCE_CLAIMS: "resourceclaims",
}


@contextmanager
def timed_scheduler(cluster):
    """Yields a function that gives the seconds that its algorithm has taken so far."""
    port, file = free_port(), cluster.folder / "timed-scheduler.json"
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(cluster.kubeconfig)},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,  # It would stop early, and Fit judges every node.
    }
    file.write_text(json.dumps(configuration))
    flags = [f"--config={file}", f"--secure-port={port}", "--bind-address=127.0.0.1"]
    flags += [f"--tls-cert-file={cluster.cert}", f"--tls-private-key-file={cluster.key}"]
    flags += ["--authorization-always-allow-paths=/metrics"]
    log, tls = cluster.folder / "scheduler.log", ssl.create_default_context(cafile=cluster.cert)

    def spent():
        text = httpx.get(f"https://127.0.0.1:{port}/metrics", verify=tls, trust_env=False).text
        return float(re.search(r"scheduling_algorithm_duration_seconds_sum (\S+)", text)[1])

    process = Process("kube-scheduler", [program("kube-scheduler"), *flags], log)
    try:
        yield spent
    finally:
        process.kill()


def schedule(cluster, workload, name):
    """Create its pods, wait until they are bound, and delete them."""
    pods, made = [], workload["spec"]["template"]
    for number in range(workload["spec"]["replicas"]):
        metadata, spec = {"name": f"{name}-{number}", "namespace": NAMESPACE}, made["spec"]
        if "resourceClaims" in spec:  # as the controller would
            claim = {"apiVersion": dra.API, "kind": "ResourceClaim", "metadata": metadata}
            cluster.create(claim | template()["spec"])
            own = [{"name": "it", "resourceClaimName": metadata["name"]}]
            spec = spec | {"resourceClaims": own}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": made["metadata"] | metadata}
        pods.append(cluster.create(pod | {"spec": spec}))
    for pod in pods:
        eventually(lambda pod=pod: cluster.get(pod)["spec"].get("nodeName"), timeout=300)
    for pod in pods:
        cluster.delete(pod)


def test_fit_beside_the_scheduler(figures, db, collecting_as_a_server):
    stored, theirs = Stored(scaled(250)), {}
    with ControlPlane(flags=["--watch-cache=false"]) as cluster:
        cluster.namespace(NAMESPACE)
        stored.fleet.load(cluster, [Kind.NODES, Kind.PODS])
        for kind, own in dra_objects(stored.fleet).items():
            if kind in FOLDERS:
                put_in_etcd(cluster, FOLDERS[kind], own)
        with timed_scheduler(cluster) as spent:
            schedule(cluster, WORKLOADS[CLAIM], "first")  # It has then read the cluster.
            for index, (name, workload) in enumerate(WORKLOADS.items()):
                times = []
                for sample in range(2 if name == JOB else SAMPLES):
                    before = spent()
                    schedule(cluster, workload, f"timed-{index}-{sample}")
                    times.append(spent() - before)
                theirs[name] = min(times)

    stored.add_dra()
    for name, workload in WORKLOADS.items():
        figures.ratio(
            f"{name}: a warm Fit against the scheduler", stored.again(workload), theirs[name]
        )
