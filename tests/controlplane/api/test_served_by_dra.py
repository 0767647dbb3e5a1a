"""A resource that a DeviceClass serves is in no node's totals, and that rules no node out."""

import json

import pytest
from django.utils import timezone

from controlplane.hooks import extender
from devices.access import SYSTEM
from devices.admissions.rules import judge
from devices.claims.services import waits
from devices.core.reading import Reading
from devices.fleet.queries.snapshots import snapshots
from devices.inventory.dra import CLASS_PREFIX
from devices.manifests.workloads import read_workload
from tests.support import dra
from tests.support.claims import EIGHT, assume, candidates, filtered, hold
from tests.support.fleet import GPU, pod

SERVED = "example.com/accelerator"

pytestmark = pytest.mark.parametrize("resource", [SERVED, CLASS_PREFIX + dra.DRIVER])


@pytest.fixture(autouse=True)
def served(fleet):
    fleet.add_node("n1", EIGHT)
    fleet.put(
        dra.device_class(extendedResourceName=SERVED), dra.resource_slice("n1", dra.gpus("n1"))
    )


def test_the_extender_passes_the_node_for_one_pod_after_another(fleet, resource):
    for name in ("first", "second"):
        asking = pod(name, limits={resource: 1})
        assert filtered(fleet, asking, "n1")["NodeNames"] == ["n1"]
        assert extender.prioritize(fleet.cluster, candidates(asking, "n1"))[0]["Score"] > 0
        assert assume(fleet, asking, "n1").node == "n1"


def test_a_pod_that_waits_for_alignment_is_retried_when_there_is_room(fleet, resource):
    holder = hold(fleet, "n1", 0, 4)
    asking = pod("train", limits={resource: 1, GPU: 4})
    fleet.put(asking)
    assert filtered(fleet, asking, "n1")["NodeNames"] == []
    assert waits.prompts_due(fleet.cluster.pk, timezone.now()) == []

    fleet.end(holder)

    (prompt,) = waits.prompts_due(fleet.cluster.pk, timezone.now())
    assert prompt.pod.metadata.name == "train"


def test_one_nodes_verdict_leaves_the_devices_open(api, resource):
    question = {"node": "n1", "pod": pod("p", limits={resource: 1})}
    verdict = api.post("admissions/", question).json()
    assert (verdict["verdict"], verdict["outlook"]) == ("unknown", "")
    assert f"the DRA devices behind {resource}" in verdict["summary"]


def test_a_dump_has_no_classes_and_its_verdict_is_no_refusal(fleet, resource):
    (snapshot,) = snapshots(Reading(SYSTEM), fleet.cluster.pk, ["n1"])
    verdict = judge(snapshot, read_workload(json.dumps(pod("p", limits={resource: 1}))))
    assert verdict.outlook == ""
    if resource == SERVED:
        assert "only if a DeviceClass serves it" in verdict.warnings[0]
    else:
        assert verdict.verdict == "unknown"
