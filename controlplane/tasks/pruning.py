"""Keeps every growing table within its retention."""

from controlplane.celery import every
from devices.services import admission_failures, audit, feed, findings, history, jobs


@every(seconds=120)
def prune() -> None:
    for table in (history, admission_failures, audit, findings, feed, jobs):
        table.prune()
