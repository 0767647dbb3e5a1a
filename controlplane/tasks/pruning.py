"""Keeps every growing table within its retention."""

from controlplane.celery import every
from devices.services import feed, jobs


@every(seconds=120)
def prune() -> None:
    for table in (feed, jobs):
        table.prune()
