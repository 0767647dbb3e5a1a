"""Each kind's roles, and how many pods of each run at once."""

import pytest
import yaml

from devices.manifests.workloads import read_manifests
from tests.support import ROOT

TEMPLATE = {"spec": {"containers": [{"name": "app"}]}}
WORKERS = {
    "groupName": "gpu",
    "replicas": 9,
    "maxReplicas": 3,
    "numOfHosts": 2,
    "template": TEMPLATE,
}
RAY = {"headGroupSpec": {"template": TEMPLATE}, "workerGroupSpecs": [WORKERS]}


def roles(source, workload=""):
    return [(each.role_name, each.replicas) for each in read_manifests(source, workload)]


def test_the_operators_workloads():
    text = (ROOT / "tests/data/faults/operator-workloads.yaml").read_text()
    templated = list(yaml.safe_load_all(text))[:4]

    assert roles(templated) == [("Master", 1), ("Worker", 1), ("head", 1), ("w", 4), ("worker", 4)]
    assert read_manifests(text, "sweep")[0].unmodelled == ()
    assert read_manifests(text)[0].unmodelled == (
        "the pods of InferenceService/flowers",
        "the pods of VirtualMachine/dpdk",
    )


@pytest.mark.parametrize(
    ("kind", "spec", "expected"),
    [
        (
            "TFJob",
            {
                "tfReplicaSpecs": {
                    "PS": {"template": TEMPLATE},
                    "Worker": {"replicas": 0, "template": TEMPLATE},
                }
            },
            [("PS", 1), ("Worker", 0)],
        ),
        (
            "MPIJob",
            {"mpiReplicaSpecs": {"Worker": {"replicas": 8, "template": TEMPLATE}}},
            [("Worker", 8)],
        ),
        ("RayCluster", RAY, [("head", 1), ("gpu", 6)]),
        (
            "RayJob",
            {"rayClusterSpec": RAY, "submitterPodTemplate": TEMPLATE},
            [("head", 1), ("gpu", 6), ("submitter", 1)],
        ),
        (
            "JobSet",
            {
                "replicatedJobs": [
                    {
                        "name": "w",
                        "replicas": 3,
                        "template": {
                            "spec": {"parallelism": 5, "completions": 2, "template": TEMPLATE}
                        },
                    }
                ]
            },
            [("w", 6)],
        ),
        (
            "LeaderWorkerSet",
            {
                "replicas": 2,
                "leaderWorkerTemplate": {
                    "size": 4,
                    "leaderTemplate": TEMPLATE,
                    "workerTemplate": TEMPLATE,
                },
            },
            [("leader", 2), ("worker", 6)],
        ),
        ("Job", {"tasks": [{"name": "ps", "replicas": 2, "template": TEMPLATE}]}, [("ps", 2)]),
        ("Rollout", {"replicas": 5, "template": TEMPLATE}, [("x", 5)]),
        (
            "Novel",
            {"parts": [{"name": "a", "replicas": 2, "template": TEMPLATE}], "driver": TEMPLATE},
            [("a", 2), ("driver", 1)],
        ),
    ],
)
def test_roles_and_counts(kind, spec, expected):
    version = "batch.volcano.sh/v1alpha1" if "tasks" in spec else "example.com/v1"

    assert (
        roles({"apiVersion": version, "kind": kind, "metadata": {"name": "x"}, "spec": spec})
        == expected
    )
