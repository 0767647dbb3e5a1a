"""Judging slots, repairing them, and marking the gaps in their history."""

import time

from controlplane.celery import app, every, stopping
from controlplane.writes.repairs import carry_on
from devices.history import services as history
from devices.repairs.services import requests as repairs
from devices.repairs.services import rounds as reconciler
from devices.repairs.services import turns as repair_turns

# Of each second, so that a long backlog leaves the database's write lock to sync as well.
SHARE = 0.6


@app.task
def reconcile_cluster(cluster_id: int) -> None:
    deadline = time.monotonic() + SHARE
    while reconciler.reconcile_due(cluster_id) and time.monotonic() < deadline:
        pass


@app.task
def run_repair(repair_id: str) -> None:
    carry_on(repair_id, stopping)


@every(seconds=1)
def dispatch_reconciles_and_repairs() -> None:
    for cluster_id in reconciler.due_clusters():
        reconcile_cluster.apply_async((cluster_id,), retry=False, expires=2)
    for repair_id in repair_turns.due():
        run_repair.apply_async((repair_id,), retry=False, expires=10)


@every(seconds=10)
def repair_leaks() -> None:
    repairs.request_automatic()


@every(seconds=5)
def note_coverage() -> None:
    history.note_coverage()
