import pytest

from controlplane.tasks import simulations as tasks
from devices.models import Role
from devices.simulations.rules import moves
from tests.support.claims import EIGHT, hold
from tests.support.fleet import GPU, pod
from tests.support.simulations import budget, simulate

OWNED = {"owner": ("Job", "batch")}
PAIR = pod("pair", gpus=2)


def plan(api, *budgets, **question):
    return simulate(api, "defragment", budgets, **question or {"pod": PAIR})


def moves_in(result):
    assert {each["verdict"] for each in (*result["nodes"], *result["pods"])} <= {"admitted"}
    return [(each["pod"]["name"], each["source"], each["node"]) for each in result["pods"]]


def test_nothing_moves_for_a_pod_that_fits(api, fleet):
    fleet.add_node("a")
    result = plan(api)
    assert (moves_in(result), result["summary"]) == (
        [],
        "Nothing needs to move: Pod/pair fits on a.",
    )


def test_a_pod_may_move_to_the_other_numa_node_of_its_own_machine(api, fleet):
    fleet.add_node("a")
    hold(fleet, "a", 0, name="bare")
    hold(fleet, "a", 2, name="owned", **OWNED)

    result = plan(api)

    assert moves_in(result) == [("owned", "a", "a")]
    assert result["nodes"][0]["placed"]["devices"] == {GPU: ["gpu-2", "gpu-3"]}
    assert result["pods"][0]["placed"]["devices"] == {GPU: ["gpu-1"]}


def test_the_fewest_moves_are_found_across_the_fleet(api, fleet):
    for name, holders in {"a": [[0], [1], [4], [5]], "b": [[0, 1], [4, 5, 6, 7]]}.items():
        fleet.add_node(name, EIGHT)
        for gpus in holders:
            hold(fleet, name, *gpus, **OWNED)

    result = plan(api, pod=pod("quad", gpus=4))

    assert moves_in(result) == [("b-holder-0", "b", "a")]
    assert result["summary"] == "Moving 1 pod makes room for Pod/quad on b."


def test_a_moved_pod_may_displace_another(api, fleet):
    fleet.add_node("a", {GPU: dict.fromkeys(["gpu-0", "gpu-1", "gpu-2"], 0)})
    hold(fleet, "a", 0, 1, name="two", **OWNED)
    fleet.add_node("b", {GPU: dict.fromkeys(["gpu-0", "gpu-1"], 0)})
    hold(fleet, "b", 0, name="one", **OWNED)
    fleet.add_node("c", {GPU: {"gpu-0": 0}})

    assert moves_in(plan(api, pod=pod("three", gpus=3))) == [("two", "a", "b"), ("one", "b", "c")]


def test_moved_pods_start_in_an_order_in_which_all_fit(api, fleet):
    fleet.add_node("a", {GPU: dict.fromkeys(["gpu-0", "gpu-1", "gpu-2"], 0)})
    hold(fleet, "a", 0, name="one", priority=1, **OWNED)
    hold(fleet, "a", 1, 2, name="two", priority=2, **OWNED)
    fleet.add_node("b", {GPU: {"gpu-0": 0, "gpu-1": 0, "gpu-2": 1}})

    assert moves_in(plan(api, pod=pod("three", gpus=3))) == [("two", "a", "b"), ("one", "a", "b")]


def test_room_is_made_on_the_node_that_the_pod_names(api, fleet):
    fleet.add_node("a")
    fleet.add_node("b")
    hold(fleet, "b", 0)
    hold(fleet, "b", 2, **OWNED)

    result = plan(api, pod=pod("pair", gpus=2, node="b") | {"status": {}})

    assert (result["nodes"][0]["node"], len(moves_in(result))) == ("b", 1)


def test_nodes_of_which_too_little_is_known_are_not_taken_as_full(api, fleet):
    fleet.add_node("blind", agent=False)
    assert plan(api)["summary"] == (
        "It is not known whether moves could make room for Pod/pair. "
        "That leaves out 1 node of which too little is known."
    )


@pytest.mark.parametrize(
    ("budgets", "moved"),
    [
        ([budget(2)], 2),
        ([budget(1)], 0),
        ([budget(2), budget(2)], 0),
        ([budget(0, "other"), budget(0, matchLabels={"app": "other"})], 2),
        ([budget(0, matchExpressions=[{"key": "app", "operator": "DoesNotExist"}])], 0),
    ],
)
def test_budgets_limit_a_plan_as_a_whole(api, fleet, budgets, moved):
    fleet.add_node("a", EIGHT)
    for number in (0, 1, 4, 5):
        hold(fleet, "a", number, **OWNED)

    result = plan(api, *budgets, pod=pod("quad", gpus=4))

    assert (len(moves_in(result)), len(result["nodes"])) == (moved, bool(moved))


def test_bare_and_daemonset_pods_stay_and_unknown_nodes_take_none(api, fleet):
    fleet.add_node("a")
    hold(fleet, "a", 0)
    hold(fleet, "a", 2, owner=("DaemonSet", "monitor"))
    assert f"too little {GPU}" in plan(api, pod=pod("three", gpus=3))["summary"]
    fleet.add_node("blind", agent=False)

    summary = plan(api)["summary"]
    assert summary.startswith("No plan of up to 8 moves for Pod/pair exists. 2 pods with devices")


def test_a_search_that_was_cut_short_says_so(api, fleet, monkeypatch):
    monkeypatch.setattr(moves, "EFFORT", 1)
    fleet.add_node("a")
    hold(fleet, "a", 0, **OWNED)
    hold(fleet, "a", 2, **OWNED)
    assert "cut short" in plan(api)["summary"]


def test_a_waiting_pod_is_named_and_other_teams_pods_are_not(api_as, fleet):
    fleet.add_node("a")
    hold(fleet, "a", 0, namespace="shop", **OWNED)
    hold(fleet, "a", 2, namespace="shop", **OWNED)
    fleet.put(PAIR, pod("secret", gpus=2, namespace="shop"))
    api = api_as(Role.VIEWER, fleet.cluster, "default")

    assert moves_in(plan(api, waiting="default/pair")) == [("", "a", "a")]
    for question in ({"waiting": "shop/secret"}, {}, {"waiting": "default/pair", "pod": PAIR}):
        assert api.post("simulations/", {"kind": "defragment"} | question).status_code == 400


def test_budgets_are_read_from_the_cluster(fleet, control_plane):
    namespace, spec = control_plane.namespace(), {"minAvailable": 1, "selector": {}}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec}
    control_plane.create(kind | {"metadata": {"name": "all", "namespace": namespace}})
    fleet.cluster.kubeconfig = str(control_plane.kubeconfig)

    read = tasks.read_budgets(fleet.cluster)

    (found,) = [each for each in read if each.metadata.namespace == namespace]
    assert found.spec.selector is not None
    assert found.status.disruptions_allowed == 0
