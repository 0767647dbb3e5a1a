"""Filter and prioritize, and the pods that they keep waiting."""

import asyncio
from datetime import timedelta

import httpx
import msgspec
import pytest
from django.utils import timezone

from controlplane.hooks import extender
from controlplane.hooks.application import Hooks
from devices.claims.queries.node_cache import node_views
from devices.claims.rules import UNCONFIRMED, NodeView
from devices.claims.services import waits
from devices.errors import Conflict
from devices.models import Claim, Finding, Wait
from tests.support.claims import EIGHT, assume, bound, candidates, filtered, hold, parsed
from tests.support.fleet import GPU, node, pod


@pytest.fixture
def stranded(fleet):
    """Returns one of the two pods that leave `a` a GPU on each NUMA node."""
    fleet.add_node("a")
    hold(fleet, "a", 0)
    return hold(fleet, "a", 2)


def test_filter_drops_a_refusing_node_and_passes_those_we_know_too_little_of(fleet, stranded):
    fleet.add_node("b")
    fleet.add_node("agentless", agent=False)
    fleet.add_node("silent")
    hold(fleet, "silent", 0, 2)
    fleet.silence("silent")

    answer = filtered(fleet, pod("pair", gpus=2), "a", "b", "agentless", "silent", "new")

    assert answer["NodeNames"] == ["b", "agentless", "silent", "new"]
    assert answer["FailedNodes"] == {
        "a": f"app needs 2 {GPU} on one NUMA node; node 0 has 1 free, node 1 has 1."
    }
    assert not Wait.objects.exists()


def test_every_node_passes_while_the_cluster_is_out_of_reach(fleet, stranded):
    fleet.disconnect()
    assert filtered(fleet, pod("pair", gpus=2), "a")["NodeNames"] == ["a"]


def test_whole_nodes_come_back_whole(fleet, stranded):
    nodes = [node("a"), node("b", labels={"kept": "yes"})]
    body = {"Pod": pod("pair", gpus=2), "Nodes": {"items": nodes}, "NodeNames": None}

    answer = extender.filter_nodes(fleet.cluster, msgspec.json.encode(body))

    assert msgspec.json.decode(msgspec.json.encode(answer["Nodes"])) == {"items": nodes[1:]}


def test_an_assumed_pod_counts_at_once_though_the_node_is_remembered(fleet):
    fleet.add_node("a")
    hold(fleet, "a", 0)
    assert filtered(fleet, pod("second", gpus=2), "a")["NodeNames"] == ["a"]

    assume(fleet, pod("first", gpus=2), "a")

    assert filtered(fleet, pod("second", gpus=2), "a")["NodeNames"] == []
    with pytest.raises(Conflict, match="one NUMA node"):
        assume(fleet, pod("second", gpus=2), "a")
    assert Claim.objects.filter(state="assumed").count() == 1


def test_a_view_that_may_be_old_shows_our_assumed_pods_and_bind_does_not_trust_it(
    fleet, django_capture_on_commit_callbacks
):
    fleet.add_node("a")
    fleet.add_node("b")
    pair = pod("pair", gpus=2)

    def refusing(max_age):
        judged = node_views(fleet.cluster.pk, max_age=max_age).judge(parsed(pair))
        return [name for name, each in judged.items() if each.objection]

    assert refusing(0) == []
    hold(fleet, "a", 0, 2)
    with django_capture_on_commit_callbacks(execute=True):
        assume(fleet, pod("first", gpus=2), "b")
        assume(fleet, pod("second", gpus=2), "b")

    assert refusing(600) == ["b"]
    with pytest.raises(Conflict, match="one NUMA node"):
        assume(fleet, pair, "a")
    assert refusing(0) == ["a", "b"]


def test_a_node_that_changes_after_it_was_judged_is_judged_again(fleet, monkeypatch):
    fleet.add_node("a")
    hold(fleet, "a", 0)
    judge = NodeView.judge

    def conflict(view, judged):
        monkeypatch.setattr(NodeView, "judge", judge)
        assume(fleet, pod("rival", gpus=2), "a")
        return judge(view, judged)

    monkeypatch.setattr(NodeView, "judge", conflict)
    with pytest.raises(Conflict, match="one NUMA node"):
        assume(fleet, pod("pair", gpus=2), "a")


def test_a_pod_that_fits_in_only_one_order_waits_for_confirmation(fleet):
    fleet.add_node("a")
    hold(fleet, "a", 3)
    # Admitted first, the single would break up NUMA node 0, which alone can take the pair.
    pair, single = pod("pair", gpus=2), pod("single", gpus=1)
    assume(fleet, pair, "a")

    assert filtered(fleet, single, "a")["FailedNodes"] == {"a": UNCONFIRMED}
    with pytest.raises(Conflict, match="confirm earlier pods"):
        assume(fleet, single, "a")

    fleet.run(pair, "a", devices={GPU: ["gpu-0", "gpu-1"]})
    assert assume(fleet, single, "a").numa_nodes == [1]


@pytest.mark.parametrize("sizes", [[1] * 8, [2, 2, 4], [1, 1, 2, 4]])
def test_pods_that_fit_in_any_order_do_not_wait(fleet, sizes):
    fleet.add_node("a", EIGHT)
    for number, gpus in enumerate(sizes):
        assume(fleet, pod(f"pod-{number}", gpus=gpus), "a")
    assert Claim.objects.count() == len(sizes)


def test_prioritize_prefers_the_node_that_strands_least(fleet):
    for name, held in {"exact": (0, 1), "idle": (), "odd": (0,), "full": range(7)}.items():
        fleet.add_node(name, EIGHT)
        for number in held:
            hold(fleet, name, number)
    asked = candidates(pod("pair", gpus=2), "exact", "idle", "odd", "full", "new")

    scores = {each["Host"]: each["Score"] for each in extender.prioritize(fleet.cluster, asked)}

    assert scores == {"exact": 10, "odd": 6, "idle": 2, "new": 1, "full": 0}


def prompted(fleet, seconds=0):
    prompts = waits.prompts_due(fleet.cluster.pk, timezone.now() + timedelta(seconds=seconds))
    for prompt in prompts:
        waits.prompted(prompt, timezone.now())
    return [prompt.pod.metadata.name for prompt in prompts]


def test_a_waiting_pod_is_a_finding_and_is_prompted_once_when_room_appears(fleet, stranded):
    pair = fleet.put(pod("pair", gpus=2))
    filtered(fleet, pair, "a")
    standing = Finding.objects.filter(kind="waiting_pod", closed_at=None)
    assert (prompted(fleet), standing.count()) == ([], 0)
    assert prompted(fleet, 10) == []
    assert "node 0 has 1 free" in standing.get(subject="default/pair").message

    fleet.end(stranded)
    assert (prompted(fleet), prompted(fleet)) == (["pair"], [])

    fleet.put(bound(pair, "a"))
    assert (prompted(fleet), standing.count(), Wait.objects.count()) == ([], 0, 0)


def test_a_pod_whose_sample_we_refused_is_prompted_but_not_for_ever(fleet, stranded):
    fleet.add_node("unsampled")
    pair = fleet.put(pod("pair", gpus=2))
    filtered(fleet, pair, "a")
    assert prompted(fleet) == ["pair"]

    filtered(fleet, pair, "a")
    assert prompted(fleet) == []


def test_a_pod_that_the_scheduler_would_not_place_either_is_no_finding(fleet, stranded):
    pair = fleet.put(pod("pair", gpus=2))
    filtered(fleet, pair, "a")
    hold(fleet, "a", 1)

    prompted(fleet, 10)
    assert not Finding.objects.filter(kind="waiting_pod").exists()


def post(verb, body, client="127.0.0.1"):
    async def send():
        transport = httpx.ASGITransport(Hooks(certified=False), client=(client, 1))
        async with httpx.AsyncClient(transport=transport, base_url="https://hooks") as hooks:
            return await hooks.post(f"/hooks/lab/scheduler/{verb}", content=body)

    return asyncio.run(send())


BAD = [
    b"",
    b"[" * 100_000,
    b'{"Pod": null, "NodeNames": ["a"]}',
    b'{"PodName": "../x", "PodNamespace": "default", "Node": "a"}',
    msgspec.json.encode({"Pod": pod("x"), "NodeNames": [1]}),
    msgspec.json.encode({"Pod": pod("x")}),
    msgspec.json.encode({"Pod": pod("x"), "Nodes": {"items": [{}]}}),
    candidates(pod("x", limits={GPU: "many"}), "a"),
    candidates(pod("x", gpus=-1), "a"),
    candidates(pod("x"), *map(str, range(extender.MAX_NODES + 1))),
    b" " * (extender.MAX_BIND_BYTES + 1),
]


@pytest.mark.django_db(transaction=True)
def test_bad_requests_get_the_protocols_own_error(fleet):
    fleet.add_node("a")
    for body in BAD:
        for verb in ("filter", "bind"):
            answer = post(verb, body)
            assert (answer.status_code, list(answer.json())) == (200, ["Error"]), body[:80]
        assert post("prioritize", body).status_code == 400
    assert "larger than" in post("bind", BAD[-1]).json()["Error"]
    assert not Claim.objects.exists()


@pytest.mark.parametrize("verb", ["filter", "prioritize", "bind"])
def test_off_loopback_it_needs_a_certificate(verb):
    assert post(verb, b"{}", client="192.0.2.7").status_code == 403
