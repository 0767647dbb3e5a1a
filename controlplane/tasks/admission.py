"""Keeps `admission_failures` findings current."""

from controlplane.celery import every
from devices.services import admission_failures


@every(seconds=15)
def review_admission_failures() -> None:
    admission_failures.review_open()
