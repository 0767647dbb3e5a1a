"""Questions as people put them, and answers that do not mislead."""

from devices.models import Role
from tests.support.claims import hold
from tests.support.clusters import deployment, fit
from tests.support.fleet import GPU, node, pod
from tests.support.simulations import simulate
from tests.support.teams import add_team

OWNED = {"owner": ("StatefulSet", "db")}


def test_a_bare_name_finds_the_one_workload_that_the_viewer_sees(api, api_as, fleet):
    fleet.add_node("a")
    hold(fleet, "a", 0, namespace="ml", **OWNED)
    assert simulate(api, "fit", workload="db")["fits"] is True

    for gpu in (1, 2):
        hold(fleet, "a", gpu, namespace="shop", **OWNED)
    both = api.post("simulations/", {"kind": "fit", "workload": "db"})
    shopper = api_as(Role.VIEWER, fleet.cluster, "shop")

    assert "ml/StatefulSet/db" in both.text
    assert "shop/StatefulSet/db" in both.text
    assert simulate(shopper, "fit", workload="db")["roles"] == [{"name": "db", "count": 2}]


def test_a_team_over_its_limit_is_not_said_to_be_within_it(api, fleet):
    fleet.add_node("a")
    add_team("ml", {GPU: 1})
    fleet.put(pod("tune", namespace="ml", gpus=2))

    (effect,) = simulate(api, "fit", waiting="ml/tune")["quota"].values()

    assert effect["summary"].startswith(f"Team ml is over its limit of {GPU} already.")


def test_results_say_what_kueue_has_yet_to_decide(api, fleet):
    fleet.add_node("a")
    manifest = deployment(1)
    assert "Kueue" not in str(simulate(api, "fit", pod=manifest))

    manifest["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "main"}

    for kind in ("fit", "defragment"):
        assert "Kueue" in simulate(api, kind, pod=manifest)["unmodelled"][0]


def test_no_moves_are_sought_within_a_label_that_no_node_has(api, fleet):
    fleet.add_node("a")

    result = simulate(api, "defragment", pod=deployment(2), within="rack")

    assert result["summary"] == "No node has the label rack."


def test_without_agents_what_the_scheduler_decides_is_still_said():
    nodes = [node(name, labels={"rack": name}, resources={GPU: 4}) for name in "ab"]

    result = fit(nodes, deployment(2, gpus=3), within="rack")

    assert result.summary.startswith("There is no room for the 2 pods")
    assert "not known" not in result.summary
    assert result.nodes[0].summary.startswith("It passes the scheduler's filters. This cannot")
    assert fit(nodes, deployment(1, gpus=5)).summary == "No node would admit Deployment/web."
