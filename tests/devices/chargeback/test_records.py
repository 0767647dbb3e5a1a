"""What is learnt late about a pod corrects its hours, even after they were booked."""

import pytest

from devices.chargeback.services import booking
from devices.inventory.events import Kind
from tests.support import dra, gpus
from tests.support.fleet import node, pod
from tests.support.gpus import H100, NVIDIA
from tests.support.teams import add_team


@pytest.fixture(autouse=True)
def ml(fleet, go_to):
    go_to("2026-03-01")
    add_team("ml")


def hours(api):
    return [(r["resource"], r["model"], r["gpu_hours"]) for r in api.results("device-hours/")]


def test_a_model_that_is_labelled_late_holds_from_the_pods_start(fleet, api, go_to):
    fleet.add_node("h100", {NVIDIA: {"gpu-0": 0}})
    gpus.hold(fleet, "ml", "h100", NVIDIA, "gpu-0")
    booking.book(go_to("2026-03-03"))
    assert hours(api) == [(NVIDIA, "unknown", 48)]

    fleet.put(node("h100", labels={f"{NVIDIA}.product": H100}, resources={NVIDIA: 1}))

    assert hours(api) == [(NVIDIA, H100, 48)]
    booking.book(go_to("2026-03-04"))
    assert hours(api) == [(NVIDIA, H100, 72)]
    assert api.results("holdings/", model=H100.lower())[0]["model"] == H100


def test_a_gpu_keeps_its_model_when_its_node_goes(fleet, api, go_to):
    added = gpus.add_whole(fleet)
    gpus.hold(fleet, "ml", "h100", NVIDIA, "gpu-0")
    go_to("2026-03-02")

    fleet.delete(added)
    go_to("2026-03-03")

    assert hours(api) == [(NVIDIA, H100, 48)]


def test_an_end_that_a_kubelet_reports_late_is_taken_back(fleet, api, go_to):
    gpus.add_whole(fleet)
    train = gpus.hold(fleet, "ml", "h100", NVIDIA, "gpu-0")
    booking.book(go_to("2026-03-05"))
    ended = [{"name": "app", "state": {"terminated": {"finishedAt": "2026-03-02T06:00:00Z"}}}]

    fleet.put(train | {"status": {"phase": "Failed", "containerStatuses": ended}})

    assert hours(api) == [(NVIDIA, H100, 30)]
    booking.book(go_to("2026-03-06"))
    assert hours(api) == [(NVIDIA, H100, 30)]


def test_a_pod_that_its_kubelet_refuses_held_nothing(fleet, api, go_to):
    gpus.add_whole(fleet, agent=False)
    bound = fleet.run(pod("big", namespace="ml", limits={NVIDIA: 2}), "h100")
    booking.book(go_to("2026-03-01 02:00"))

    fleet.put(bound | {"status": {"phase": "Failed", "reason": "TopologyAffinityError"}})

    assert hours(api) == []


def test_a_resource_that_a_class_serves_is_one_gpu_not_two(fleet, api, go_to):
    gpus.add_dra(fleet)
    user = pod("train", namespace="ml", limits={NVIDIA: 1}, node="dra")
    user["status"]["extendedResourceClaimStatus"] = {"resourceClaimName": "made"}
    fleet.put(
        user,
        dra.allocated(dra.claim("made", namespace="ml"), dra.result("dra", "gpu-0"), to=[user]),
    )
    go_to("2026-03-02")

    assert hours(api) == [(dra.DRIVER, H100, 24), (NVIDIA, "", 0)]


def test_a_claim_that_is_listed_before_its_slice_gets_its_model(fleet, api, go_to):
    _, held = dra.give(fleet, "job", dra.result("dra", "gpu-0"), namespace="ml", node="dra")
    go_to("2026-03-02")
    gpus.add_dra(fleet)
    go_to("2026-03-03")

    fleet.relist(Kind.RESOURCE_CLAIMS, [held | {"status": {}}])
    go_to("2026-03-04")

    assert hours(api) == [(dra.DRIVER, H100, 48)]
