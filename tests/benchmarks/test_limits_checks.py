"""The limits of the periodic checks. A test's docstring or name is its row."""

from datetime import timedelta

import pytest
from django.utils import timezone

from controlplane.tasks import teams as team_tasks
from devices.claims.rules import UNCONFIRMED
from devices.claims.services import assume as assumptions
from devices.health.rules.dcgm import Readings
from devices.health.services import telemetry
from devices.models import Cluster, Finding, Holding, NamespaceOwner
from devices.teams.services import probes
from devices.utilisation.rules import Series
from tests.controlplane.hooks.test_extender import prompted
from tests.devices.claims.test_ledger import open_findings
from tests.devices.health.ward import Ward
from tests.devices.repairs.rig import Clock, live_on
from tests.support.bindings import plugins_for
from tests.support.claims import bound, filtered, hold, pass_deadlines
from tests.support.fleet import GPU, instance, node, pod, report
from tests.support.stand_in import status
from tests.support.teams import add_team

from .limits import MIB, Limit, capped, copies, names, refusal_in


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def ward(fleet, clock, api):
    return Ward(fleet, clock, api)


def test_namespaces_verified_as_enforced(figures, fleet, remote, tmp_path, monkeypatch):
    """Time stands still between the turns, which come five seconds apart."""
    Cluster.objects.update(kubeconfig=str(remote.kubeconfig(tmp_path)), uid=remote.uid)
    denial, usual = status(400, probes.proof(fleet.cluster)), remote.respond
    remote.respond = lambda request: (denial if "dryRun" in request.query else usual)(request)
    moments, probe = [timezone.now()], team_tasks.probe_cluster
    monkeypatch.setattr(timezone, "now", lambda: moments[-1])
    monkeypatch.setattr(probe, "apply_async", lambda arguments, **_: probe(*arguments))

    def unverified_after(turns):
        for _ in range(turns):
            team_tasks.sweep()
            moments.append(moments[-1] + timedelta(seconds=5))
        return sum(not each.is_guarded(moments[-1]) for each in NamespaceOwner.objects.all())

    add_team("a", {}, *names(2000, "a"))
    add_team("b", {}, *names(200, "b"))
    with capped(figures, "Namespaces verified as enforced: at 2,200, and past it", seconds=30):
        assert [unverified_after(turns) for turns in (11, 1)] == [0, 0]
        add_team("c")
        assert unverified_after(1) == 1


def test_states_tried_for_unconfirmed_pods(figures, fleet):
    """Equal pods add one state each."""
    fleet.put(node("a", resources={GPU: 400, "pods": 400}))
    fleet.reports["a"] = report({GPU: dict.fromkeys(names(400), 0)})
    fleet.publish("a")
    fleet.put(*(pod(name, gpus=1, node="a") for name in names(299)))

    with capped(figures, "States tried for unconfirmed pods: at 300, and past it", seconds=10):
        last = pod("last", gpus=1)
        assert filtered(fleet, last, "a")["NodeNames"] == ["a"]
        fleet.put(bound(last, "a"))
        assert filtered(fleet, pod("further", gpus=1), "a")["FailedNodes"] == {"a": UNCONFIRMED}


def test_waiting_pods_retried_per_cluster(figures, fleet):
    fleet.add_node("a")
    holders = [hold(fleet, "a", number) for number in (0, 2)]
    fleet.put(*(waiting := [pod(name, gpus=2) for name in names(501)]))
    for each in waiting:
        filtered(fleet, each, "a")
    fleet.end(holders[0])

    with capped(figures, "Waiting pods retried per cluster: 21 turns for 501", seconds=10):
        turns = [prompted(fleet) for _ in range(21)]

    assert list(map(len, turns)) == [25] * 20 + [1]
    assert {name for turn in turns for name in turn} == set(names(501))


def test_open_assumed_leak_or_late_pod_findings(figures, fleet):
    fleet.put(node("a", resources={GPU: 1002, "pods": 1002}))
    fleet.put(*(pods := [pod(name, gpus=1, node="a") for name in names(1002)]))
    pass_deadlines()
    for _ in range(3):
        assumptions.expire_unreported(fleet.cluster.pk, timezone.now())
    fleet.put(*(bound(each, "a", phase="Running") for each in pods[:501]))

    with capped(figures, "Open assumed_leak or late_pod findings: past 500 each"):
        assert sorted(open_findings()) == ["assumed_leak"] * 500 + ["late_pod"] * 500


@pytest.mark.parametrize(("count", "checked"), [(64, names(64)), (65, ["n64"]), (1000, ["n999"])])
def test_nodes_per_instance_checked(figures, fleet, clock, count, checked):
    """All withhold a free slot, and the last has booked the other."""
    nodes = [node(name, resources={"akri.sh/cam-1": 2}) for name in names(count)]
    for each in nodes:
        each["status"]["allocatable"]["akri.sh/cam-1"] = "0"
    fleet.put(*nodes, instance("cam-1", names(count), {"cam-1-0": checked[-1]}, capacity=2))

    with capped(figures, f"Nodes per Instance checked: {count:,}", seconds=10):
        live_on(fleet, clock, 600)

    stale = Finding.objects.filter(kind="stale_peer").values_list("node", flat=True)
    assert sorted(stale) == sorted(checked)


def test_repair_reason(figures, fleet, clock, api):
    fleet.add_node("a", plugins_for("cam-1"))
    fleet.put(instance("cam-1", ["a"], {"cam-1-0": ""}))
    live_on(fleet, clock, 600)
    Cluster.objects.update(allow_writes=True)
    path = f"findings/{Finding.objects.get(kind='blocked').pk}/repair/"

    def repair(length):
        return refusal_in(api.post(path, {"reason": "r" * length}))

    Limit("Repair reason", 2000, repair, "2,000 characters", far=MIB).check(figures)


def test_pods_named_by_one_fault(figures, ward):
    ward.add()
    ward.finish(ward.run("crashed", "gpu-0"), 1)
    copies(Holding.objects.get(), 1000, pod="p{}".format, pod_uid=str)
    ward.fail("gpu-0")

    with capped(figures, "Pods named by one fault: of 1,001"):
        assert ward.wait() == [("unhealthy_device", "gpu-0")]

    assert len(ward.finding()["evidence"]["victims"]) == 50


def story_of(ward, name):
    return ward.api.get(f"devices/{ward.id_of(name)}/story/").json()


def test_xids_kept_for_a_gpu(figures, ward):
    ward.add(devices={GPU: {"GPU-a0": 0}})
    own, now = {"UUID": "GPU-a0"}, timezone.now().timestamp()
    errors = Series(own, values=[(now - 60 * (1000 - n), str(n)) for n in range(1, 1001)])

    with capped(figures, "XIDs kept for a GPU: of 1,000"):
        telemetry.record(ward.fleet.cluster.pk, Readings([Series(own)], [], [errors]))
        xids = story_of(ward, "GPU-a0")["xids"]

    assert sorted(each["code"] for each in xids) == list(range(991, 1001))


def test_faults_in_a_devices_story(figures, ward):
    ward.add()
    ward.fail("gpu-0")
    ward.wait()
    latest = Finding.objects.get()

    def earlier(number):
        return latest.opened_at - timedelta(hours=number + 1)

    copies(latest, 1000, opened_at=earlier, closed_at=earlier, message=str)

    with capped(figures, "Faults in a device's story: of 1,001"):
        faults = story_of(ward, "gpu-0")["faults"]

    assert [each["message"] for each in faults] == [latest.message, *names(49, "")]


@pytest.mark.parametrize(("count", "found"), [(5000, [("failing_pods", "gpu-0")]), (5001, [])])
def test_holdings_of_a_node_searched_for_failing_pods(figures, ward, count, found):
    """The oldest three have failed, and it takes three."""
    ward.add()
    for name in "abc":
        ward.finish(ward.run(name, "gpu-0"), 1)
    ward.finish(ward.run("done", "gpu-1"))
    copies(Holding.objects.get(pod="done"), count - 4, pod="p{}".format, pod_uid=str)

    with capped(figures, f"Holdings of a node searched for failing pods: {count:,}"):
        assert ward.wait(601) == found
