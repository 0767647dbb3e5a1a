"""Draining several nodes, and choosing a workload by its name."""

from devices.manifests.pod_specs import decode_pod
from devices.models import Role
from devices.simulations.rules import commands
from tests.support import dra
from tests.support.claims import hold
from tests.support.clusters import apart, resident, thing
from tests.support.fleet import pod
from tests.support.simulations import budget, simulate
from tests.support.teams import add_team

OWNED = {"owner": ("StatefulSet", "db")}


def racks(fleet, **nodes):
    for name, rack in nodes.items():
        fleet.add_node(name, labels={"rack": rack})


def test_no_pod_moves_within_the_set_and_waves_keep_to_budgets(api, api_as, fleet):
    racks(fleet, a="r1", b="r1", c="r1", spare="r2")
    add_team("vision", {})
    for name in "abc":
        hold(fleet, name, 0, 1, namespace="vision", **OWNED)

    result = simulate(api, "drain", [budget(2, "vision")], from_selector="rack=r1")

    assert sorted(each["node"] for each in result["pods"]) == ["", "spare", "spare"]
    assert [wave["nodes"] for wave in result["waves"]] == [["a", "b"], ["c"]]
    assert [(w["workload"], w["team"], w["pods"]) for w in result["waves"][0]["workloads"]] == [
        ("StatefulSet/db", "vision", 2)
    ]
    assert result["commands"][-3:-1] == [
        "kubectl cordon a b c",
        'kubectl drain a b --ignore-daemonsets "$@"',
    ]
    assert (
        "will wait" in simulate(api, "drain", [budget(0, "vision")], node="a")["waves"][0]["note"]
    )
    outsider = api_as(Role.VIEWER, fleet.cluster, "shop")
    assert "vision" not in str(simulate(outsider, "drain", from_selector="rack=r1"))


def test_a_drained_pod_keeps_its_anti_affinity_and_is_not_in_its_own_way(api, fleet):
    racks(fleet, a="r1", a2="r1", b="r2", b2="r2")
    for name in "ab":
        fleet.run(resident(f"db-{name}", name, {"app": "db"}, **OWNED, **apart("db", "rack")), name)

    assert [each["node"] for each in simulate(api, "drain", node="a")["pods"]] == ["a2"]
    assert (
        "2 nodes ruled out by pod affinity"
        in simulate(api, "drain", from_selector="rack=r1")["pods"][0]["summary"]
    )


def test_a_drained_pod_goes_where_its_claim_can_be_met_again(api, fleet):
    racks(fleet, a="r1", bare="r1", gpus="r1")
    claims = [{"name": "it", "resourceClaimTemplateName": "t"}]
    running = resident("train", "a", resourceClaims=claims, **OWNED)
    held = dra.allocated(dra.claim("train-it"), dra.result("a", "gpu-0"), to=[running])
    slices = (dra.resource_slice(name, dra.gpus(name, 1)) for name in ("a", "gpus"))
    template = thing("ResourceClaimTemplate", "t", spec={"spec": dra.claim("c")["spec"]})
    fleet.put(dra.device_class(), *slices, template, held, running)

    (moved,) = simulate(api, "drain", node="a")["pods"]

    assert (moved["node"], moved["placed"]["devices"]) == ("gpus", {dra.DRIVER: ["gpu-0"]})


def test_a_running_or_waiting_workload_is_chosen_by_name(api, api_as, fleet):
    fleet.add_node("a")
    hold(fleet, "a", 0, namespace="ml", **OWNED)
    fleet.put(*(pod(f"tune-{n}", namespace="ml", gpus=2, owner=("Job", "tune")) for n in range(2)))

    running, waiting = (simulate(api, "fit", workload=name) for name in ("ml/db", " ML/job/tune"))

    assert (running["roles"], running["fits"]) == ([{"name": "db", "count": 1}], True)
    assert (waiting["roles"], waiting["fits"]) == ([{"name": "tune", "count": 2}], False)
    outsider = api_as(Role.VIEWER, fleet.cluster, "shop")
    assert outsider.post("simulations/", {"kind": "fit", "workload": "ml/db"}).status_code == 400


def test_a_second_fit_sees_what_has_changed(api, fleet):
    fleet.add_node("a")
    assert simulate(api, "fit", pod=pod("p", gpus=1))["replicas"] == 4

    hold(fleet, "a", 0)
    assert simulate(api, "fit", pod=pod("p", gpus=1))["replicas"] == 3
    quota = fleet.put(thing("ResourceQuota", "q", spec={"hard": {"pods": "2"}}))
    assert simulate(api, "fit", pod=pod("p", gpus=1))["replicas"] == 2
    fleet.delete(quota)
    assert simulate(api, "fit", pod=pod("p", gpus=1))["replicas"] == 3


def test_a_devices_holder_is_named_only_to_those_who_may_see_it(api, api_as, fleet):
    fleet.add_node("n1")
    fleet.put(dra.device_class(), dra.resource_slice("n1", dra.gpus("n1", 1)))
    dra.give(fleet, "train", dra.result("n1", "gpu-0"), namespace="vision")
    manifest = [dra.claim("c"), dra.user("p", "c")]

    outsider = simulate(api_as(Role.VIEWER, fleet.cluster, "default"), "fit", pod=manifest)

    assert simulate(api, "fit", pod=manifest)["nodes"][0]["summary"].endswith(
        "held by vision/train."
    )
    assert outsider["nodes"][0]["summary"].endswith("held by a pod in another namespace.")
    assert "vision" not in str(outsider)


def test_no_commands_are_given_for_pods_that_labels_do_not_tell_apart():
    def start(gpus, **labels):
        made = pod("p", gpus=gpus)
        made["metadata"]["labels"] = labels
        return commands.Start(decode_pod(made, "p"), "a", by_name=False)

    assert commands.are_told_apart([start(1, app="a"), start(1, app="a"), start(2, app="b")])
    assert not commands.are_told_apart([start(1)])
    assert not commands.are_told_apart([start(1, app="a"), start(2, app="a", role="big")])
