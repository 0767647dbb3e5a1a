"""Background jobs: submitting, running with progress, cancelling, and recovering lost ones."""

import logging
import time
from collections.abc import Callable
from dataclasses import astuple
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.dispatch import Signal
from django.utils import timezone

from devices.access import Scope, Viewer
from devices.chunks import chunks
from devices.core import audit, feed
from devices.errors import Forbidden, Refusal
from devices.models import Cluster, Job, JobState, Role

logger = logging.getLogger(__name__)

UNFINISHED = (JobState.QUEUED, JobState.RUNNING)
RESEND_AFTER = timedelta(seconds=15)
LOST_AFTER = timedelta(seconds=90)
MAX_ATTEMPTS = 3
MAX_UNFINISHED = 100  # per author
REPORT_EVERY = 0.5  # seconds
KEPT_FOR = timedelta(days=30)

# Sent with `job_id` and `kind` once a job is committed. The control plane hands it to Celery.
submitted = Signal()


class Interrupted(Exception):
    """The job was cancelled, or given to another worker."""


class Busy(Refusal):
    code = "too_many_jobs"
    status = 429


class Run:
    """One attempt at a job. A lost attempt is repeated, so handlers must be idempotent."""

    def __init__(self, job: Job) -> None:
        self.job = job
        scopes = frozenset(Scope(Role(role), *place) for role, *place in job.scopes)
        self.viewer = Viewer(scopes, name=job.author)
        self._reported_at = time.monotonic()

    def progress(self, done: int, total: int) -> None:
        """Call it often; it is cheap. Raises Interrupted if the job should stop."""
        if time.monotonic() - self._reported_at >= REPORT_EVERY:
            self._reported_at = time.monotonic()
            if not self.save(progress=done / max(total, 1)):
                raise Interrupted

    def save(self, **fields: Any) -> bool:
        ours = Job.objects.filter(state=JobState.RUNNING, attempt=self.job.attempt)
        return _change(self.job, ours, **fields)


def submit(
    viewer: Viewer, kind: str, parameters: dict[str, Any], cluster: Cluster | None = None
) -> Job:
    """Queue a job; it starts once the caller's transaction commits. Check rights first."""
    if Job.objects.filter(state__in=UNFINISHED, author=viewer.name).count() >= MAX_UNFINISHED:
        raise Busy(f"You have {MAX_UNFINISHED} unfinished jobs. Wait for some, or cancel them.")
    job = Job.objects.create(
        kind=kind,
        cluster=cluster,
        parameters=parameters,
        author=viewer.name,
        scopes=[astuple(scope) for scope in viewer.scopes],
        heard_at=timezone.now(),
    )
    transaction.on_commit(partial(_send, job.pk, kind))
    return job


def cancel(viewer: Viewer, job: Job) -> None:
    """Stop a job at its next report of progress. A finished one stays as it is."""
    if viewer.name != job.author and not viewer.can(Role.ADMINISTRATOR, job.cluster_id):
        raise Forbidden("Only its author or an administrator can cancel a job.")
    unfinished = Job.objects.filter(state__in=UNFINISHED)
    with transaction.atomic():
        if _change(job, unfinished, state=JobState.CANCELLED, finished_at=timezone.now()):
            audit.record(viewer, "job.cancel", f"{job.kind} {job.pk}", cluster=job.cluster)
    job.refresh_from_db()


def run(job_id: str, handlers: dict[str, Callable[[Run], Any]]) -> None:
    """Run a queued job, and store its handler's result. A repeated message finds nothing to do."""
    queued = Job.objects.filter(pk=job_id, state=JobState.QUEUED)
    if not queued.update(state=JobState.RUNNING, attempt=F("attempt") + 1, heard_at=timezone.now()):
        return
    attempt = Run(Job.objects.get(pk=job_id))
    try:
        result = handlers[attempt.job.kind](attempt)
        outcome = {"state": JobState.DONE, "progress": 1, "result": result}
    except Interrupted:
        return
    except Refusal as refusal:
        outcome = {"state": JobState.FAILED, "error": refusal.detail}
    except Exception:
        logger.exception("Job %s failed", attempt.job)
        outcome = {"state": JobState.FAILED, "error": "Slotboard failed; its log has the cause."}
    attempt.save(finished_at=timezone.now(), **outcome)


def recover(in_turns: str = "") -> None:
    """Queue again the jobs whose worker died, and resend those whose message was lost.

    Of the kind that runs `in_turns`, one message for each author stands for all.
    """
    now = timezone.now()
    lost = Job.objects.filter(state=JobState.RUNNING, heard_at__lt=now - LOST_AFTER)
    for job in lost:
        if job.attempt < MAX_ATTEMPTS:
            _change(job, lost, state=JobState.QUEUED)
            _send(job.pk, job.kind)
        else:
            error = f"Its worker was lost {job.attempt} times."
            _change(job, lost, state=JobState.FAILED, error=error, finished_at=now)
    waiting = Job.objects.filter(state=JobState.QUEUED, heard_at__lt=now - RESEND_AFTER)
    unsent = list(waiting.values_list("pk", "kind", "author"))
    for some in chunks(unsent):
        waiting.filter(pk__in=[job_id for job_id, *_ in some]).update(heard_at=now)
    messages = {(author if kind == in_turns else pk): (pk, kind) for pk, kind, author in unsent}
    for message in messages.values():
        _send(*message)


def prune() -> None:
    Job.objects.filter(finished_at__lt=timezone.now() - KEPT_FOR).delete()


@transaction.atomic
def _change(job: Job, provided: QuerySet[Job], **fields: Any) -> bool:
    changed = provided.filter(pk=job.pk).update(heard_at=timezone.now(), **fields)
    if changed:
        feed.publish(None, ["jobs", f"job:{job.pk}"])
    return bool(changed)


def _send(job_id: str, kind: str) -> None:
    """If the broker is down, `recover` resends it."""
    submitted.send_robust(Job, job_id=job_id, kind=kind)
