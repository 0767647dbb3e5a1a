"""A kubelet gives a deleted pod a final phase, and reports it for a moment after it is gone."""

import pytest

from devices.models import Claim, Holding
from tests.support.fleet import GPU, pod


def start(fleet):
    return fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]}, cpus=[2])


def stopped(running, phase="Succeeded", at="2026-03-01T12:00:01Z"):
    deletion = {"deletionTimestamp": "2026-03-01T12:00:30Z", "deletionGracePeriodSeconds": 30}
    containers = [{"state": {"terminated": {"finishedAt": at}}}]
    status = {"phase": phase, "containerStatuses": containers}
    return running | {"metadata": running["metadata"] | deletion, "status": status}


def test_a_deleted_pod_has_one_holding_and_its_successor_another(fleet):
    fleet.add_node("gpu-a")
    last = fleet.put(stopped(start(fleet)))
    fleet.delete(last)
    fleet.end(last)
    held = Holding.objects.order_by("slot").values_list("slot", flat=True)
    assert list(held.all()) == ["cpus 2", "gpu-0"]

    start(fleet)

    assert list(held.filter(until=None)) == ["cpus 2", "gpu-0"]


@pytest.mark.parametrize(
    ("phase", "at", "said"),
    [
        ("Succeeded", "2026-03-01T12:00:01Z", "The pod was deleted."),
        ("Failed", "2026-03-01T12:00:30Z", "The pod was deleted."),
        ("Succeeded", "2026-03-01T11:00:00Z", "The pod succeeded."),
    ],
)
def test_a_claim_says_whether_its_pod_was_deleted_or_ended_by_itself(fleet, phase, at, said):
    fleet.add_node("gpu-a")

    fleet.put(stopped(start(fleet), phase, at))

    assert said in str(Claim.objects.get().life[-1])
