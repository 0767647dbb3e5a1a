from datetime import timedelta

import pytest
from django.utils import timezone

from controlplane import demo
from controlplane.cli import CommandError
from devices.access import SYSTEM
from devices.chargeback.queries.statements import statement
from devices.chargeback.services import rates
from devices.clusters.services import registry as clusters
from devices.core import leases
from devices.errors import Conflict
from devices.inventory.durations import DAY, start_of
from devices.models import Device, Problem, Sighting, Slot, SyncSource
from devices.observe import Observer


def start():
    return [demo.Play(each, Observer(leases.take(each.pk))) for each in demo.register_demo()]


def holders():
    return set(Sighting.objects.values_list("slot", "pod"))


def test_demo_syncs_cleanly_and_its_pods_come_and_go(db):
    plays = start()
    first = holders()
    for _ in range(15):
        for play in plays:
            play.step()

    assert not SyncSource.objects.filter(listed_at=None).exists()
    assert not Problem.objects.exists()
    assert first - holders() and holders() - first
    assert {"free", "held", "unhealthy", "unknown"} <= {slot.state for slot in Slot.objects.all()}
    assert Device.objects.filter(node="rover-1").count() == 3

    # Its invented months have no records, and must not lose the day that a rate cuts.
    day = start_of(timezone.now(), DAY).replace(day=1) - timedelta(days=3)
    before = statement(SYSTEM, f"{day:%Y-%m}").total.gpu_hours
    rates.add(SYSTEM, "L4", "1", day + timedelta(hours=10))
    assert statement(SYSTEM, f"{day:%Y-%m}").total.gpu_hours == pytest.approx(before, abs=0.01)


def test_demo_stays_out_of_a_database_with_real_clusters(db):
    clusters.register("production")
    with pytest.raises(CommandError, match="never mix"):
        demo.register_demo()


def test_real_clusters_stay_out_of_the_demos_database(db):
    demo.register_demo()
    with pytest.raises(Conflict, match="never mixes"):
        clusters.adopt("", ["production"], allow_writes=False)
