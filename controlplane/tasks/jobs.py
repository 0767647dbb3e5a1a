"""Hands saved Jobs to workers."""

from typing import Any

from django.dispatch import receiver

from controlplane.celery import app, every, job_handlers
from devices.core.jobs import services as jobs


@app.task
def run_job(job_id: str) -> None:
    jobs.run(job_id, job_handlers)


@receiver(jobs.submitted)
def dispatch(job_id: str, **_: Any) -> None:
    run_job.apply_async((job_id,), retry=False)


@every(seconds=5)
def recover_jobs() -> None:
    jobs.recover()
