"""500 of 5,000 nodes fail at once."""

import time

from django.test import Client
from django.utils import timezone

from devices.clusters.services import registry as clusters
from devices.health.queries.alerts import firing
from devices.health.services import checks
from devices.inventory.events import Changed, Heard, Kind, SourceState
from devices.models import Finding, NodeReport, Role
from devices.repairs.services import rounds as reconciler
from tests.devices.repairs.rig import Clock
from tests.support.site import make_user

from .fleet import Fleet, raw, scaled
from .measure import cost


def test_a_tenth_of_the_fleet_fails_at_once(db, figures, monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)  # No Lease runs out while the fleet is built.
    clock, fleet, cluster = Clock(monkeypatch), Fleet(scaled(5000), 8), clusters.register("test")
    observer = fleet.replay(cluster)
    browser = Client()
    browser.force_login(make_user("boss", Role.ADMINISTRATOR))

    def apply(events):
        observer.apply([*events, *(Heard(kind, SourceState.WATCHING) for kind in Kind)])
        while observer.busy:
            observer.apply([])

    def judge():
        """Returns the health check's share of the CPU time."""
        began = time.process_time()
        while checks.check_due(cluster.pk):
            pass
        spent = time.process_time() - began
        while reconciler.reconcile_due(cluster.pk):
            pass
        return spent

    def overview():
        assert browser.get("/").status_code == 200

    first = judge()
    before, calm = Finding.objects.count(), cost(overview, runs=15)

    failing = [fleet.machine(index).node() for index in range(0, fleet.nodes, 10)]
    for node in failing:
        for condition in node["status"]["conditions"]:
            condition["status"] = "Unknown"
    names = [node["metadata"]["name"] for node in failing]
    NodeReport.objects.exclude(name__in=names).update(
        heartbeat_until=now.replace(year=now.year + 1)
    )
    clock.advance(600)  # Their agents' Leases run out.
    apply(Changed(Kind.NODES, raw(node), False, "3") for node in failing)
    spent = judge()
    for _ in range(3):
        clock.advance(35)
        apply([])
        spent += judge()

    new = Finding.objects.count() - before
    down = Finding.objects.filter(kind="node_down").count()
    assert down > len(failing) / 2, "all that have devices are reported"
    figures.value(f"new findings when {len(failing)} nodes fail", new, at_most=len(failing))
    figures.ratio("the Overview then, against calm", cost(overview, runs=15), calm, at_most=1.5)
    figures.ratio("checking those nodes, against a first check of all", spent, first)
    figures.value("building their alerts, CPU seconds", cost(lambda: firing("https://example.com")))
