from datetime import timedelta

import pytest
from django.utils import timezone

from devices.access import SYSTEM
from devices.admissions.queries import verdict_on
from devices.claims.services import assume as assumptions
from devices.claims.services import findings as faults
from devices.claims.services.ledger import Ledger
from devices.errors import Conflict
from devices.inventory.events import Kind
from devices.inventory.slots import PINNED_CPUS
from devices.models import Claim, Finding, Node, NumaNode, Pod, Role, Slot, Termination
from tests.support.claims import assume, bound, claim_of, free_on, parsed, pass_deadlines
from tests.support.fleet import GPU, pod

pytestmark = pytest.mark.races

REFUSED = {"phase": "Failed", "reason": "OutOfcpu", "message": "Pod was rejected: no cpu"}


def disrupted(reason):
    return {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]}


@pytest.fixture
def node(fleet):
    return fleet.add_node("a")


@pytest.fixture
def train(node):
    return pod("train", gpus=2)


def ending_of(manifest):
    claim = claim_of(manifest)
    assert claim.state == "released"
    return claim.termination_type


def open_findings():
    faults.update_findings(timezone.now())
    return [each.kind for each in Finding.objects.filter(origin=faults.ORIGIN, closed_at=None)]


def test_a_pod_counts_once_at_every_step_from_bind_to_report(fleet, train):
    def counted():
        verdict = verdict_on(SYSTEM, "lab", "a", pod("next", gpus=2))
        return free_on("a"), verdict.containers[0].affinity, claim_of(train).state

    assume(fleet, train, "a")
    assert counted() == (2, (1,), "assumed")
    assert [slot.name for slot in Slot.objects.filter(state="reserved")] == ["gpu-0", "gpu-1"]
    assert [numa.resources[GPU]["free"] for numa in NumaNode.objects.all()] == [0, 2]

    fleet.put(bound(train, "a"))
    assert counted() == (2, (1,), "assumed")

    running = fleet.run(train, "a", devices={GPU: ["gpu-2", "gpu-3"]})
    assert counted() == (2, (0,), "confirmed")
    assert claim_of(train).numa_nodes == [1]
    assert not Slot.objects.filter(state="reserved").exists()

    fleet.end(running)
    assert counted() == (4, (0,), "released")
    events = [step.event for step in claim_of(train).life]
    assert events == ["assumed", "bound", "confirmed", "released"]


def test_pinned_cpus_are_claimed_and_a_plain_pod_is_not(fleet, node):
    pinned = pod("pinned", limits={"cpu": 4, "memory": "1Gi"}, node="a")
    fleet.put(pinned, pod("plain", limits={"cpu": "500m"}, node="a"))

    assert [(c.pod, c.resources) for c in Claim.objects.all()] == [("pinned", {PINNED_CPUS: 4})]
    assert free_on("a", PINNED_CPUS) == 11


def test_a_limit_too_vast_to_read_stops_nothing(fleet, train):
    resources = train["spec"]["containers"][0]["resources"]
    resources |= {"requests": {"memory": "1Gi"}, "limits": {GPU: "2", "memory": "1e100"}}
    fleet.put(bound(train, "a"))
    assert free_on("a") == 2


def test_without_an_agent_the_pods_status_confirms(fleet):
    fleet.add_node("bare", agent=False)
    train = fleet.put(pod("train", gpus=1, node="bare"))
    assert (claim_of(train).state, free_on("bare")) == ("assumed", 3)

    fleet.put(bound(train, "bare", phase="Running"))
    assert (claim_of(train).state, free_on("bare")) == ("confirmed", 3)


@pytest.mark.parametrize("seen_before", [True, False])
@pytest.mark.parametrize(
    ("status", "deleted", "ending"),
    [
        ({}, True, "stopped"),
        ({"phase": "Succeeded"}, False, "stopped"),
        (REFUSED, False, "refused_by_kubelet"),
        (REFUSED, True, "refused_by_kubelet"),
        (disrupted("PreemptionByScheduler"), True, "preempted"),
        ({"phase": "Failed", "reason": "Preempting"}, False, "preempted"),
        (disrupted("DeletionByPodGC"), True, "node_removed"),
    ],
)
def test_the_pods_last_state_gives_the_ending(fleet, train, status, deleted, ending, seen_before):
    if seen_before:
        fleet.put(bound(train, "a"))
    (fleet.delete if deleted else fleet.put)(bound(train, "a", **status))

    assert (ending_of(train), free_on("a")) == (ending, 4)


def test_a_namesake_found_by_a_relist_has_replaced_it(fleet, train):
    fleet.put(bound(train, "a"))
    successor = pod("train", gpus=1, node="a")
    fleet.relist(Kind.PODS, [successor])

    assert (ending_of(train), claim_of(successor).state, free_on("a")) == ("replaced", "assumed", 3)


def test_claims_end_with_their_node_and_return_with_it(fleet, node, train):
    running, assumed = fleet.run(train, "a", devices={GPU: ["gpu-0", "gpu-1"]}), pod("p", gpus=1)
    assume(fleet, assumed, "a")
    fleet.delete(node)
    assert ending_of(running) == ending_of(assumed) == "node_removed"

    fleet.put(node)
    assert (claim_of(running).state, free_on("a")) == ("confirmed", 2)


def test_a_pod_that_another_scheduler_binds_elsewhere_frees_the_assumed_node(fleet, train):
    fleet.add_node("b")
    assume(fleet, train, "a")
    fleet.put(bound(train, "b"))
    fleet.apply()

    assert (free_on("a"), free_on("b"), claim_of(train).node) == (4, 2, "b")
    assert [step.termination_type for step in claim_of(train).life] == [
        None,
        "failed_to_bind",
        None,
    ]


def test_repeats_and_unknown_keys_are_harmless_and_an_empty_key_is_an_error(fleet, train):
    assume(fleet, train, "a")
    ledger, uid = Ledger(fleet.cluster, timezone.now()), train["metadata"]["uid"]
    ledger.load([uid, "unknown"])

    assert ledger.release(uid, Termination.FAILED_TO_BIND, "first")
    assert not ledger.release(uid, Termination.STOPPED, "second")
    assert not ledger.release("unknown", Termination.STOPPED, "")
    with pytest.raises(ValueError, match="cannot be empty"):
        ledger.release("", Termination.STOPPED, "")
    ledger.save()
    assert ending_of(train) == "failed_to_bind"


def test_a_pod_has_one_open_claim(fleet, train):
    assume(fleet, train, "a")
    with pytest.raises(Conflict, match="already"):
        assume(fleet, train, "a")


def test_an_assumed_pod_times_out_and_counts_again_if_it_comes_late(fleet, train):
    assumptions.settle(assume(fleet, train, "a"), parsed(train))
    fleet.apply()
    assert (ending_of(train), free_on("a"), open_findings()) == (
        "timed_out",
        4,
        ["assumed_leak"],
    )

    fleet.run(train, "a", devices={GPU: ["gpu-0", "gpu-1"]})
    claim = claim_of(train)
    assert (claim.state, claim.late, claim.termination_type) == ("confirmed", True, None)
    assert (free_on("a"), open_findings()) == (2, ["late_pod"])


def test_an_assumed_pod_outlives_its_deadline_while_only_sync_lags(fleet, train):
    claim = assume(fleet, train, "a")
    pass_deadlines()
    assumptions.settle(claim, parsed(bound(train, "a")))

    assert claim_of(train).state == "assumed"
    assert not assumptions.overdue(timezone.now()).exists()


def test_a_failure_reported_after_the_binding_was_seen_releases_nothing(fleet, train):
    claim = assume(fleet, train, "a")
    fleet.put(bound(train, "a"))
    assumptions.abandon(claim, Termination.FAILED_TO_BIND, "too late")
    assert claim_of(train).state == "assumed"


def test_a_bound_pod_that_its_node_never_takes_times_out_but_still_counts(fleet, train):
    fleet.put(bound(train, "a"))
    pass_deadlines()
    assumptions.expire_unreported(fleet.cluster.pk, timezone.now())
    fleet.publish("a")
    assert (ending_of(train), free_on("a"), open_findings()) == (
        "timed_out",
        2,
        ["assumed_leak"],
    )

    fleet.run(train, "a", devices={GPU: ["gpu-0", "gpu-1"]})
    assert (claim_of(train).state, claim_of(train).late) == ("confirmed", True)


def test_no_deadline_passes_while_we_could_not_have_heard(fleet, train):
    fleet.put(bound(train, "a"))
    fleet.disconnect()
    pass_deadlines()
    assumptions.expire_unreported(fleet.cluster.pk, timezone.now())
    assert claim_of(train).state == "assumed"


def test_what_ended_while_the_observed_rows_were_wiped_is_released(fleet, node, train):
    fleet.add_node("b")
    on_a, on_b = fleet.put(bound(train, "a")), fleet.put(pod("other", gpus=1, node="b"))
    Pod.objects.all().delete()
    Node.objects.all().delete()
    fleet.relist(Kind.NODES, [node])

    assert (ending_of(on_a), ending_of(on_b)) == ("stopped", "node_removed")


def test_only_long_released_claims_are_pruned(fleet, train):
    fleet.delete(bound(train, "a"), pod("recent", gpus=1, node="a"))
    fleet.put(pod("open", gpus=1, node="a"))
    Claim.objects.filter(pod="train").update(released_at=timezone.now() - timedelta(days=15))
    assumptions.prune()
    assert {claim.pod for claim in Claim.objects.all()} == {"recent", "open"}


def test_the_api_shows_claims_to_those_who_see_their_namespace(fleet, train, api, api_as):
    fleet.delete(bound(train, "a"))

    (claim,) = api.results("claims/?pod=train")
    assert claim.items() >= {"namespace": "default", "node": "a", "state": "released"}.items()
    assert claim["termination_type"] == "stopped"
    assert api.results("claims/?pod=default/train") == [claim]
    stranger = api_as(Role.VIEWER, fleet.cluster, "other")
    assert stranger.results("claims/") == []
    assert stranger.get(f"claims/{claim['id']}/").status_code == 404
