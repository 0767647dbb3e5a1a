"""Judging one changed device, and a full pass, among 5,000 slots and among ten times as many."""

from statistics import mean, median

import msgspec
from django.utils import timezone

from devices.inventory.report import Report
from devices.models import Cluster, Finding, ReconcileRequest, Slot
from devices.repairs.services import rounds as reconciler
from tests.support import fleet as objects

from .fleet import scaled
from .measure import steady

CAMERAS_PER_NODE, CAPACITY, NODES_AT_ONCE = 5, 4, 50


def site(number):
    """A node whose cameras each have a slot in use. One also has a blocked slot, so a finding."""
    node, report = f"edge-{number}", objects.report({}, numa_nodes=1, cpus=4)
    yield objects.node(node)
    for index in range(CAMERAS_PER_NODE):
        name = f"cam-{number:04x}{index:02x}"
        usage = {f"{name}-0": node} | ({} if index else {f"{name}-1": ""})
        yield objects.instance(name, [node], usage, capacity=CAPACITY)
        yield objects.pod(name, limits={f"akri.sh/{name}": 1}, node=node)
        grant = {"container": "app", "devices": {f"akri.sh/{name}": [f"{name}-0"]}}
        report["listed"].append({"namespace": "default", "name": name, "grants": [grant]})
    digest = msgspec.convert(report, Report).digest()
    yield {"kind": "NodeReport", "metadata": {"name": node}, "digest": digest, "report": report}
    yield objects.lease(node, digest)


def measure(slots, runs):
    """The CPU time of one changed device, and of a full pass."""
    fleet, nodes = objects.Fleet(), range(slots // CAMERAS_PER_NODE // CAPACITY)
    for start in nodes[::NODES_AT_ONCE]:
        fleet.put(
            *(each for number in nodes[start : start + NODES_AT_ONCE] for each in site(number))
        )
    assert Slot.objects.count() == len(nodes) * CAMERAS_PER_NODE * CAPACITY

    def full_pass():
        ReconcileRequest.objects.update(due_at=timezone.now())
        judged = sum(iter(lambda: reconciler.reconcile_due(fleet.cluster.pk), 0))
        assert judged == len(nodes) * (CAMERAS_PER_NODE + 1)

    def one_change():
        assert reconciler.reconcile_due(fleet.cluster.pk) == 2  # the device, and its node

    full_pass()  # The first opens the findings.
    whole = mean(steady(full_pass) for _ in range(runs))
    assert Finding.objects.count() == len(nodes)

    _, camera, *_ = site(len(nodes) // 2)
    changes = []
    for turn in range(40):
        camera["spec"]["deviceUsage"][f"{camera['metadata']['name']}-2"] = "" if turn % 2 else "C:x"
        fleet.put(camera)
        changes.append(steady(one_change))
    Cluster.objects.all().delete()
    return median(changes), whole


def test_reconciling_grows_with_the_change_and_not_with_the_cluster(db, figures, monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)  # No Lease runs out while the fleet is built.

    one, whole = measure(scaled(5_000), runs=10)
    one_of_many, whole_of_many = measure(scaled(50_000), runs=2)

    figures.ratio("reconcile one device, 10 times the slots", one_of_many, one, at_most=1.5)
    figures.ratio("reconcile everything, 10 times the slots", whole_of_many, whole, at_most=12)
