"""A pod that is resized in place counts as the kubelet, the scheduler and quota each see it."""

import copy
import json

import msgspec
import pytest
from django.utils import timezone

from controlplane.agent import dump
from devices.inventory.objects import Pod
from devices.models import Pod as StoredPod
from devices.teams.services import sweeps
from tests.support import cases
from tests.support.fleet import pod
from tests.support.simulations import simulate
from tests.support.teams import add_team, admit, usage_of


def asking(cpus, name="new", memory="1Gi"):
    return pod(name, namespace="ml", limits={"cpu": cpus, "memory": memory})


def resized(running, cpus, pending=None, *, granted=None):
    """Its spec changes. Its status says what it was given, and why it waits."""
    new = copy.deepcopy(running)
    limits = new["spec"]["containers"][0]["resources"]["limits"]
    had = dict(limits)
    limits["cpu"] = str(cpus)
    given = had | ({"cpu": str(granted)} if granted else {})
    status = {"name": "app", "allocatedResources": given, "resources": {"requests": had}}
    conditions = [{"type": "PodResizePending", "status": "True", "reason": pending}]
    new["status"] |= {"containerStatuses": [status], "conditions": conditions if pending else []}
    return new


def holding(fleet, cpus, policy="static", limit=100):
    """On a node of 7 CPUs."""
    add_team("ml", {"pinned-cpus": limit})
    settings = {"topologyManagerPolicy": "none", "cpuManagerPolicy": policy}
    node = fleet.add_node("a", cpus=8, **settings)
    node["status"]["allocatable"]["cpu"] = "7"
    fleet.put(node)
    pinned = range(1, cpus + 1) if policy == "static" else ()
    return fleet.run(asking(cpus, "holder"), "a", cpus=pinned)


def answers(api, manifest):
    """The kubelet's reason or verdict, and whether the scheduler passes the node."""
    verdict = api.post("admissions/", {"node": "a", "pod": manifest}).json()
    (outcome,) = simulate(api, "fit", pod=manifest)["nodes"]
    return verdict["reason"] or verdict["verdict"], outcome["schedulable"]


@pytest.mark.parametrize("policy", ["static", "none"])
@pytest.mark.parametrize(
    ("held", "wanted", "pending", "new", "expected", "charge"),
    [
        (2, 7, "Infeasible", "1", ("admitted", True), 2),
        (6, "500m", "Infeasible", "3500m", ("OutOfcpu", False), 6),
        (6, "500m", None, "3500m", ("OutOfcpu", False), 6),
        (6, "6500m", "Deferred", "750m", ("admitted", False), 6),
        (2, 7, "Deferred", "1", ("admitted", False), 7),
    ],
)
def test_a_resize_that_waits(api, fleet, policy, held, wanted, pending, new, expected, charge):
    fleet.put(resized(holding(fleet, held, policy), wanted, pending))
    assert answers(api, asking(new)) == expected
    assert usage_of("ml") == {"pinned-cpus": charge}


def test_a_cut_counts_once_it_is_carried_out(api, fleet):
    running = holding(fleet, 6, "none")
    cut = fleet.put(resized(running, 2, granted=2))
    assert answers(api, asking(4)) == ("OutOfcpu", False)

    cut["status"]["containerStatuses"][0]["resources"]["requests"]["cpu"] = "2000m"
    fleet.put(cut)
    assert (answers(api, asking(4)), usage_of("ml")) == (("admitted", True), {"pinned-cpus": 2})
    assert "containerStatuses" not in StoredPod.objects.get().body


def test_a_resize_of_the_pod_as_a_whole(api, fleet):
    running = holding(fleet, 1, "none")
    running["spec"]["resources"] = {"requests": {"cpu": "7"}}
    running["status"] |= {"allocatedResources": {"cpu": "3"}, "resize": "Infeasible"}
    fleet.put(running)
    assert [answers(api, asking(n))[1] for n in (4, 5)] == [True, False]


@pytest.mark.parametrize("reported", [1, 0])
def test_a_node_dump_keeps_what_a_resized_pod_has(reported):
    running = asking(2, "holder") | {"status": {"phase": "Running"}}
    whole = msgspec.convert(resized(running, 15, "Infeasible"), Pod)
    listed = {"name": "holder", "namespace": "ml"}
    node = cases.idle_node(cpuManagerPolicy="none") | {"pod_resources": [listed] * reported}
    node["pods"] = [json.loads(msgspec.json.encode(dump._manifest(whole)))]
    assert [cases.admission(node, asking(n)).reason for n in (13, 14)] == ["", "OutOfcpu"]


def test_pinned_cpus_tell_even_without_a_status(api, fleet):
    running = holding(fleet, 2)
    fleet.put(resized(running, 7) | {"status": running["status"]})
    assert answers(api, asking(1))[0] == "admitted"


def test_the_webhook_checks_and_charges_what_a_resize_adds(fleet):
    running = holding(fleet, 2, "none", limit=5)

    def resize(old, cpus):
        return admit(fleet, resized(old, cpus), old=old, subResource="resize")

    assert "is using 2 and requested 4 more" in resize(running, 6)["status"]["message"]
    assert resize(running, 1)["allowed"] and resize(running, 4)["allowed"]
    assert usage_of("ml") == {"pinned-cpus": 4}
    assert not resize(resized(running, 4), 6)["allowed"]  # Sync has yet to see the first.

    fleet.put(resized(running, 4))
    assert usage_of("ml") == {"pinned-cpus": 4}

    assert resize(resized(running, 4), 5)["allowed"]  # The API server then refuses this one.
    sweeps.resolve(sweeps.unconfirmed(timezone.now() + sweeps.IN_FLIGHT), [])
    assert usage_of("ml") == {"pinned-cpus": 4}
