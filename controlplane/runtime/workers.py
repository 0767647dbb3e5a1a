"""A real Celery worker and beat, in threads of this process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from celery import beat
from celery.worker import state

from controlplane.celery import SYNC_QUEUE, WORK_QUEUE, app, stopping

# Threads start only when needed. Each cluster keeps one busy, and the rest must never wait.
THREADS = 1024
GRACE = 15  # seconds


@app.task
def nudge() -> None:
    """The worker looks at its stop flag between messages."""


@contextmanager
def embedded() -> Iterator[None]:
    worker = app.WorkController(  # type: ignore[attr-defined]
        pool_cls="threads",
        concurrency=THREADS,
        queues=[SYNC_QUEUE, WORK_QUEUE],
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    clock = beat.Service(app, max_interval=1, scheduler_cls="celery.beat:Scheduler")
    threads = [
        threading.Thread(target=worker.start, name="worker", daemon=True),
        threading.Thread(target=clock.start, name="beat", daemon=True),
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        clock.stop()
        state.should_stop = 0  # type: ignore[assignment]
        nudge.apply_async(retry=False)
        for thread in threads:
            thread.join(GRACE)
