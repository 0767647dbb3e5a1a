"""Other projects' manifests, as they publish them."""

import os
from pathlib import Path

import yaml

from devices import topology
from devices.errors import Invalid
from devices.manifests.workloads import read_manifests
from devices.text.documents import load_documents
from tests.support.cases import idle_node, snapshot

FILES = sorted(Path(os.environ["SLOTBOARD_UPSTREAM_DIR"]).rglob("*.y*ml"))


def test_each_has_workloads_that_get_a_verdict_or_is_said_to_have_none():
    node = snapshot(idle_node(cores=32, devices={"nvidia.com/gpu": [4, 4]}))
    verdicts = {}
    for file in FILES:
        assert len(load_documents(file.read_bytes())) == len(
            [each for each in yaml.safe_load_all(file.read_text()) if each is not None]
        )
        try:
            manifests = read_manifests(file.read_bytes())
        except Invalid as error:
            assert "has no Pod" in error.detail, file
            continue
        assert read_manifests(file.read_bytes().replace(b"\n", b"\r\n")) == manifests
        verdicts[file.name] = [topology.explain(topology.admit(node, m.pod)) for m in manifests]

    assert len(verdicts) >= 10
    assert topology.UNKNOWN not in {each.verdict for own in verdicts.values() for each in own}
    (vllm,) = verdicts["vllm-deployment.yaml"]
    assert vllm.reason == "OutOfephemeral-storage"


def test_kueues_job_samples_have_their_counts():
    samples = (file for file in FILES if file.parent.name == "kueue" and "sample" in file.name)

    counts = {f.name: [each.replicas for each in read_manifests(f.read_bytes())] for f in samples}

    assert (
        counts.items()
        >= {
            "ray-cluster-sample.yaml": [1, 1],
            "sample-job.yaml": [3],
            "sample-jobset-tas-required.yaml": [4],
            "sample-leaderworkerset.yaml": [2, 4],
            "sample-pytorchjob.yaml": [1, 1],
        }.items()
    )
