"""`why`, `fit` and `drain` with no server. tests/e2e/test_waiting.py has them in the lab."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from devices.inventory.report import Report
from tests.support import ROOT
from tests.support.fleet import GPU, lease, node, pod, report
from tests.support.slotboard import clean_environment
from tests.support.stand_in import LEASES, NODES, PODS, status
from tests.support.waiting import unschedulable

REPORTS = "/apis/slotboard.dev/v1/nodereports"
OWN_PODS = "/api/v1/namespaces/vision/pods"


def put(remote, manifest):
    remote.put(PODS, manifest)
    if manifest["metadata"]["namespace"] == "vision":
        remote.put(OWN_PODS, manifest)


def renew(remote, ago):
    content = report({GPU: {f"gpu-{n}": n // 2 for n in range(4)}})
    digest = msgspec.convert(content, Report).digest()
    remote.put(REPORTS, {"metadata": {"name": "gpu-a"}, "digest": digest, "report": content})
    held = lease("gpu-a", digest, seconds=40)
    held["spec"]["renewTime"] = (datetime.now(UTC) - timedelta(seconds=ago)).isoformat()
    remote.put(LEASES, held)


@pytest.fixture
def ask(cli, remote, tmp_path):
    remote.put(NODES, node("gpu-a", resources={GPU: 4}))
    put(remote, unschedulable(pod("train", gpus=3, namespace="vision")))
    (tmp_path / "pod.json").write_text(json.dumps(pod("new", gpus=1, namespace="vision")))
    return lambda *words: cli(*words, "--kubeconfig", remote.kubeconfig(tmp_path))


def forbid(remote, path):
    remote.script(path, status(403, "forbidden"), times=100)


@pytest.mark.parametrize(
    ("ago", "cause"), [(5, "misaligned"), (3600, "unknown"), (-3600, "unknown")]
)
def test_a_report_counts_only_while_its_lease_is_current(ask, remote, ago, cause):
    renew(remote, ago)
    assert ask("why", "train", "-o", "json").json["cause"] == cause


def test_others_pods_may_hold_what_looks_free(ask, remote, tmp_path):
    renew(remote, 0)
    put(remote, unschedulable(pod("small", gpus=1, namespace="vision")))
    put(remote, unschedulable(pod("huge", gpus=9, namespace="vision")))
    assert ask("fit", "-f", tmp_path / "pod.json").code == ask("drain", "gpu-a").code == 0
    forbid(remote, PODS)
    forbid(remote, "/api/v1/namespaces/default/pods")
    ran = ask("why", "-n", "vision", "-o", "json")
    causes = {each["name"]: each["cause"] for each in ran.json}
    assert (causes["small"], causes["huge"]) == ("unknown", "too_large")
    assert "pods in namespace vision, but not in all" in ran.err
    assert ask("fit", "-f", tmp_path / "pod.json").code == ask("drain", "gpu-a").code == 3
    assert "Choose another with -n" in ask("why").failure


def test_an_affinity_for_pods_that_cannot_be_read_is_no_refusal(ask, remote):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}, "namespaces": ["db"]}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    put(remote, pod("near", namespace="vision", affinity=affinity))
    assert ask("why", "near", "-n", "vision", "-o", "json").json["cause"] == "affinity"
    forbid(remote, PODS)
    assert ask("why", "near", "-n", "vision", "-o", "json").json["cause"] == "unknown"


def test_it_reads_no_nodes_for_a_gated_pod_and_outlasts_a_failing_kind(ask, remote):
    put(remote, pod("gated", namespace="vision", schedulingGates=[{"name": "data"}]))
    remote.script("/api/v1/namespaces/vision/events", status(500, "etcd is busy"))
    remote.script(OWN_PODS, status(429, Retry_After=0))
    ran = ask("why", "gated", "-n", "vision")
    assert "until its gate data is removed" in ran.out
    assert ran.err == "Could not read events: etcd is busy\n"
    assert not remote.asked(NODES) and not remote.asked(PODS)


def test_failures(ask, remote):
    assert "There is no node gpu-z" in ask("drain", "gpu-z").failure
    assert "is not a term" in ask("drain", "-l", "a b").failure
    remote.script(NODES, status(500, "etcd is down"))
    assert "etcd is down" in ask("why", "train").failure
    remote.script(PODS, status(401), times=2)
    assert "refused the credentials" in ask("why").failure


@pytest.mark.slow
def test_it_starts_no_django_and_a_shell_completes_it(ask, remote, tmp_path):
    script = f"""
import sys
from controlplane.cli import main
main(["why", "--kubeconfig", "{remote.kubeconfig(tmp_path)}"])
assert not {{"django", "celery", "kubernetes"}} & sys.modules.keys()
"""
    options = {"cwd": ROOT, "env": clean_environment(tmp_path), "text": True}
    assert "train" in subprocess.check_output([sys.executable, "-c", script], **options)
    shell = f"""
slotboard() {{ {sys.executable} -m controlplane "$@"; }}
source <(slotboard completion bash)
COMP_LINE="slotboard get wo" COMP_POINT=16 _python_argcomplete slotboard 2>/dev/null
echo $COMPREPLY"""
    assert subprocess.check_output(["bash", "-c", shell], **options).strip() == "workloads"
