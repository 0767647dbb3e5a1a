"""The agent on a large, full node: its memory, and its writes while nothing changes."""

from pathlib import Path

import psutil

from controlplane.agent.cluster import LEASES, REPORTS
from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig
from tests.support.polling import eventually
from tests.support.slotboard import Agent

PODS, DEVICES, RENEWALS = 100, 512, 100
SHAPE = {"sockets": 2, "numa_per_socket": 2, "cores_per_numa": 32, "memory_gib": 256}


def pod(number):
    limits = {"cpu": "2", "memory": "1Gi", "example.com/nic": "2"}
    container = {"name": "app", "image": "example.com/app", "resources": {"limits": limits}}
    spec = {"nodeName": "gpu-a", "containers": [container]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"app-{number}"}, "spec": spec}


def report_writes(lab):
    """Counted by the API server, which also sees a write that changes nothing."""
    return sum(
        int(line.split()[-1])
        for line in lab.get("/metrics").splitlines()
        if line.startswith("apiserver_request_total{")
        and 'resource="nodereports"' in line
        and 'verb="APPLY"' in line
    )


def test_agent_is_small_and_quiet(figures):
    nics = [{"id": f"vf-{n}", "numa_nodes": [n % 4]} for n in range(DEVICES)]
    with Lab(machine("gpu-2numa", shape=SHAPE, devices={"example.com/nic": nics})) as lab:
        kubeconfig = agent_kubeconfig(lab, "gpu-a")
        with Agent(lab.node("gpu-a"), kubeconfig, interval=0.05) as agent:
            for created in [lab.create(pod(number)) for number in range(PODS)]:
                lab.wait_for_phase(created)

            def renewals(count):
                seen = set()
                lease = f"{LEASES}/gpu-a"
                eventually(
                    lambda: seen.add(lab.get(lease)["spec"]["renewTime"]) or len(seen) > count,
                    timeout=600,
                )

            renewals(3)
            assert len(lab.get(f"{REPORTS}/gpu-a")["report"]["checkpointed"]) == PODS
            process = psutil.Process(agent.pid)
            busy_writes, before = report_writes(lab), process.memory_info().rss
            renewals(RENEWALS)
            idle_writes = report_writes(lab) - busy_writes
            growth = process.memory_info().rss / before
            status = Path(f"/proc/{agent.pid}/status").read_text()

    peak = int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    assert busy_writes > 0
    figures.value("agent, peak memory", peak, "MB", at_most=100)
    figures.value("agent, growth of memory while idle", growth, at_most=1.1)
    figures.value("agent, reports written while idle", idle_writes, at_most=0)
