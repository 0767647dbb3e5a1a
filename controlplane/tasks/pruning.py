"""Keeps every growing table within its retention."""

from controlplane.celery import every
from devices.services import audit, feed, findings, jobs


@every(seconds=120)
def prune() -> None:
    for table in (audit, findings, feed, jobs):
        table.prune()
