"""Who held what, and when that went unobserved."""

from urllib.parse import quote

import pytest
from django.utils import timezone

from devices.history import services as history
from devices.models import Device, DeviceInstance, Gap, Holding, Node, Pod, Role
from tests.devices.repairs.rig import NAME, RESOURCE, SLOT_0, live_on
from tests.support.fleet import GPU, instance, pod


@pytest.fixture
def node(fleet):
    return fleet.add_node("gpu-a")


def train(fleet, name="train"):
    return fleet.run(pod(name, gpus=1), "gpu-a", devices={GPU: ["gpu-2"]}, cpus=[8, 9])


def pods(api, **filters):
    return [holding["holder"]["pod"] for holding in api.results("holdings/", **filters)]


def test_who_held_a_slot_or_a_cpu_at_a_given_time(fleet, node, api, clock):
    moments = []
    for name in ("first", "second"):
        running = train(fleet, name)
        moments.append(timezone.now())
        fleet.end(running)
        moments.append(timezone.now())
    fleet.delete(node)

    newest, oldest = api.results("holdings/", slot="gpu-2")
    assert oldest["until"] < newest["since"] < newest["until"]
    assert pods(api, slot=newest["slot_id"]) == ["second", "first"]
    for what in ({"slot": "gpu-2"}, {"node": "gpu-a", "cpu": 9}):
        held = [pods(api, at=moment.isoformat(), **what) for moment in moments]
        assert held == [["first"], [], ["second"], []]
    assert pods(api, cpu=1) == []
    assert (
        len(api.results(f"holdings/?slot=gpu-2&at={quote(moments[0].isoformat(), safe='+:')}")) == 1
    )


@pytest.mark.parametrize(
    "bad", [{"at": "yesterday"}, {"at": "0001-01-01T00:00+05:00"}, {"cpu": "1,two"}]
)
def test_a_bad_filter_is_named(api, bad):
    response = api.get("holdings/", bad)

    assert (response.status_code, response.json()["fields"].keys()) == (400, bad.keys())


def test_a_successor_of_the_same_name_is_another_holding(fleet, node, api):
    fleet.end(train(fleet))
    train(fleet)

    assert [bool(h["until"]) for h in api.results("holdings/", slot="gpu-2")] == [False, True]


def test_a_booking_without_a_pod_shows_as_its_node(fleet, node, api):
    camera = fleet.put(instance(NAME, ["gpu-a"], {SLOT_0: "gpu-a"}))
    fleet.end(fleet.run(pod("app", limits={RESOURCE: 1}), "gpu-a", devices={RESOURCE: [SLOT_0]}))
    fleet.delete(camera)

    holdings = api.results("holdings/", device=NAME)
    assert [holding["holder"]["pod"] for holding in holdings] == [None, "app", None]
    assert all(holding["until"] and holding["holder"]["node"] == "gpu-a" for holding in holdings)


def test_history_continues_through_a_resync(fleet, node, api):
    running = train(fleet)
    camera = fleet.put(instance(NAME, ["gpu-a"], {SLOT_0: "gpu-a"}))
    before = api.results("holdings/", node="gpu-a")
    for model in (Device, Node, Pod, DeviceInstance):
        model.objects.all().delete()

    fleet.put(node, running)
    history.prune()

    booking, *others = api.results("holdings/", node="gpu-a")
    assert others == before[1:]
    assert (booking["device"], bool(booking["until"])) == (camera["metadata"]["name"], True)


def test_other_teams_holdings_have_no_names(fleet, node, api_as):
    train(fleet)
    outsider = api_as(Role.VIEWER, fleet.cluster, "shop")

    (holding,) = outsider.results("holdings/", slot="gpu-2")

    assert (holding["holder"]["hidden"], "train" in str(holding)) == (True, False)
    assert outsider.results("holdings/", pod="train") == []


def test_a_silent_agent_leaves_a_gap_from_its_last_word(fleet, node, api, clock):
    train(fleet)
    last_word = timezone.now()
    assert not api.results("holdings/")[0]["gaps"]
    live_on(fleet, clock, 700, silent=["gpu-a"])
    assert Gap.objects.get(node="gpu-a", until=None).since <= last_word

    fleet.publish("gpu-a")

    (gap,) = api.results("gaps/", node="gpu-a")
    assert gap["until"]
    assert [(h["gaps"], h["until"]) for h in api.results("holdings/", slot="gpu-2")] == [
        (True, None)
    ]


@pytest.mark.parametrize("outage", ["unreachable", "stopped"])
def test_an_unobserved_cluster_leaves_a_gap(fleet, clock, outage):
    for _ in range(2):
        live_on(fleet, clock, 10)
        history.note_coverage()
    assert not Gap.objects.exists()
    if outage == "unreachable":
        fleet.disconnect()
        history.note_coverage()
        assert Gap.objects.get().until is None

    live_on(fleet, clock, 300)
    history.note_coverage()

    gap = Gap.objects.get(node="")
    assert (gap.until - gap.since).total_seconds() >= 300


def test_only_what_ended_before_the_retention_is_pruned(fleet, node, clock, settings):
    settings.HISTORY_DAYS = 2
    fleet.end(train(fleet, "old"))
    train(fleet, "still-running")
    clock.advance(86_400)
    history.prune()
    assert Holding.objects.count() == 4

    clock.advance(86_401)
    history.prune()

    assert set(Holding.objects.values_list("pod", flat=True)) == {"still-running"}
