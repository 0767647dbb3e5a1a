"""Runs simulations, and keeps `admission_failures` findings current."""

from controlplane.celery import every, runs
from devices.queries.simulations import JOB_KIND
from devices.services import admission_failures, simulations

runs(JOB_KIND)(simulations.run)


@every(seconds=15)
def review_admission_failures() -> None:
    admission_failures.review_open()
