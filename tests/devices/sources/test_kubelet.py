"""`build_report`, on what real kubelets said."""

import copy
import gzip
import json
import random
from itertools import islice

import msgspec
import pytest

from devices.inventory.quantity import parse_cpu_list
from devices.inventory.report import Device, Report
from devices.sources.kubelet import build_report
from tests.support import DATA

GPU = "example.com/gpu"


@pytest.fixture(scope="module")
def dumps():
    with gzip.open(DATA / "kubelet-cases/cases.jsonl.gz") as lines:
        return [json.loads(line)["node"] for line in islice(lines, 7, None, 15)]


def test_recorded_nodes_are_read_whole_and_survive_storage(dumps):
    for dump in dumps:
        report = build_report(dump)
        assert report.problems == ()
        assert msgspec.json.decode(msgspec.json.encode(report), type=Report) == report
        assert {pod.name for pod in report.listed} == {p["metadata"]["name"] for p in dump["pods"]}
        for resource in {device.resource for device in report.devices}:
            healthy = sum(d.healthy for d in report.devices if d.resource == resource)
            assert str(healthy) == dump["allocatable"][resource]


def test_listed_grants_agree_with_the_checkpoints(dumps):
    pinned = 0
    for dump in dumps:
        report = build_report(dump)
        uids = {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in dump["pods"]}
        entries = dump["checkpoints"]["cpu_manager_state"].get("entries", {})
        for pod in report.listed:
            for grant in pod.grants:
                assert grant in report.checkpointed[uids[pod.name]]
                written = entries.get(uids[pod.name], {}).get(grant.container, "")
                assert grant.cpu_ids == parse_cpu_list(written)
                pinned += bool(written)
    assert pinned > 100


def test_the_order_of_replies_does_not_change_the_digest(dumps):
    rng = random.Random(1)

    def shuffled(value):
        if isinstance(value, dict):
            return {k: shuffled(value[k]) for k in rng.sample(list(value), len(value))}
        if isinstance(value, list):
            return [shuffled(each) for each in rng.sample(value, len(value))]
        return value

    for dump in dumps[::4]:
        parts = ("allocatable_resources", "pod_resources", "checkpoints", "cpus")
        other = dump | {part: shuffled(dump[part]) for part in parts}
        assert build_report(other).digest() == build_report(dump).digest()


def test_damage_anywhere_gives_a_report_that_the_server_can_read(dumps):
    rng = random.Random(2)
    junk = [None, -1, 2**70, 1.5, True, "", "x", "1-99999999", [], [[]], {}, {"a": None}]
    for _ in range(400):
        dump = parent = copy.deepcopy(rng.choice(dumps[:12]))
        key = rng.choice(list(dump))
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = rng.choice(junk)
        report = build_report(dump)
        assert msgspec.json.decode(msgspec.json.encode(report), type=Report) == report


def offering(*ids, capacity=None):
    groups = [{"resource_name": GPU, "device_ids": list(ids)}]
    counts = {"capacity": {GPU: capacity}, "allocatable": {GPU: len(ids)}} if capacity else {}
    return {"allocatable_resources": {"devices": groups}, **counts}


@pytest.mark.parametrize(
    ("dump", "hidden"),
    [
        (offering("a"), {"b": (0,), "c": (1,)}),
        (offering("a", capacity=3), {"b": (0,), "c": (1,)}),
        (offering("a", capacity=2), {"b": None}),
        (offering("a", capacity=1), {}),
    ],
    ids=["no counts yet", "both unhealthy", "one of them is gone", "both are gone"],
)
def test_devices_that_the_kubelet_no_longer_names(dump, hidden):
    known = (Device(GPU, "a", (0,)), Device(GPU, "b", (0,)), Device(GPU, "c", (1,)))
    report = build_report(dump, Report(devices=known))
    assert {d.id: d.numa_nodes for d in report.devices if not d.healthy} == hidden


def test_shared_pool_is_not_taken_for_pinned_cpus():
    containers = [{"name": "shared", "cpu_ids": ["0", "1"]}, {"name": "own", "cpu_ids": ["2"]}]
    dump = {
        "allocatable_resources": {"cpu_ids": ["1", "2"]},
        "pod_resources": [{"namespace": "a", "name": "b", "containers": containers}],
    }
    [pod] = build_report(dump).listed
    assert [(grant.container, grant.cpu_ids) for grant in pod.grants] == [("own", (2,))]
