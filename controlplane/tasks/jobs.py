"""Hands saved Jobs to workers. Simulations take turns, and no other job waits for them."""

from typing import Any

from django.dispatch import receiver

from controlplane.celery import app, every, job_handlers
from devices.core.jobs import services as jobs
from devices.core.jobs import turns
from devices.simulations.queries.results import JOB_KIND as SIMULATION


@app.task
def run_job(job_id: str) -> None:
    jobs.run(job_id, job_handlers)


@app.task
def run_simulations() -> None:
    turns.run_queued(SIMULATION, job_handlers)


@receiver(jobs.submitted)
def dispatch(job_id: str, kind: str, **_: Any) -> None:
    if kind == SIMULATION:
        run_simulations.apply_async(retry=False)
    else:
        run_job.apply_async((job_id,), retry=False)


@every(seconds=5)
def recover_jobs() -> None:
    jobs.recover(in_turns=SIMULATION)
