"""Jobs that compute, which take turns: a few at a time, fairly between their authors.

A process's threads share one core, so more at once would only make pages wait.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

from django.core.signals import request_finished, request_started
from django.db.models import Max, Min, Q
from django.dispatch import receiver

from devices.core.jobs import services as jobs
from devices.errors import Refusal
from devices.models import Job, JobState

AT_ONCE = 2  # in one process, and at most one of each author
MAX_SECONDS = 120  # of CPU
LONGEST_PAUSE, SHORTEST_RUN = 0.25, 0.05  # seconds

_authors: set[str] = set()  # whose jobs this process is running
_choosing = threading.Lock()
_serving: set[int] = set()  # the threads that are answering a request
_quiet = threading.Condition()


class TooCostly(Refusal):
    pass


def run_queued(kind: str, handlers: dict[str, Callable[[jobs.Run], Any]]) -> None:
    """Run jobs until none is left for this thread. Those that still run take up the rest."""
    while job := _next(kind):
        try:
            jobs.run(job[0], handlers)
        finally:
            with _choosing:
                _authors.remove(job[1])


def _next(kind: str) -> tuple[str, str] | None:
    """The oldest job of the author who was served longest ago, with that author."""
    with _choosing:
        if len(_authors) >= AT_ONCE:
            return None
        queued = Job.objects.filter(kind=kind, state=JobState.QUEUED).exclude(author__in=_authors)
        theirs = Job.objects.filter(kind=kind, author__in=queued.values("author")).values("author")
        served = theirs.annotate(
            last=Max("heard_at", filter=Q(attempt__gt=0)),
            first=Min("created_at", filter=Q(state=JobState.QUEUED)),
        )
        for each in sorted(served, key=lambda s: (bool(s["last"]), s["last"] or s["first"])):
            own = queued.filter(author=each["author"]).order_by("created_at")
            if job_id := own.values_list("pk", flat=True).first():
                _authors.add(each["author"])
                return job_id, each["author"]
        return None


class Pacer:
    """Call it often. It stops a job that is cancelled or too costly, and lets pages by."""

    def __init__(self, attempt: jobs.Run) -> None:
        self._attempt, self._done = attempt, (0, 1)
        self._deadline = time.thread_time() + MAX_SECONDS
        self._resumed_at = 0.0

    def progress(self, done: int, total: int) -> None:
        self._done = done, total
        self.pause()

    def pause(self) -> None:
        if _serving and time.monotonic() - self._resumed_at > SHORTEST_RUN:
            with _quiet:
                if not _quiet.wait_for(lambda: _serving <= {threading.get_ident()}, LONGEST_PAUSE):
                    self._resumed_at = time.monotonic()
        if time.thread_time() > self._deadline:
            raise TooCostly(
                f"Stopped after {MAX_SECONDS} seconds of work. Ask about fewer nodes or pods."
            )
        self._attempt.progress(*self._done)


@receiver(request_started)
def _note_request(**_: Any) -> None:
    _serving.add(threading.get_ident())


@receiver(request_finished)
def _note_answer(**_: Any) -> None:
    with _quiet:
        _serving.discard(threading.get_ident())
        _quiet.notify_all()
