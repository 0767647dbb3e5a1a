"""A real Celery worker and beat, in threads of this process."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from celery import beat
from celery.worker import state
from django.conf import settings

from controlplane.celery import SYNC_QUEUE, WORK_QUEUE, app, stopping
from controlplane.runtime import web

# Threads start only when needed. Each cluster keeps one busy, and the rest must never wait.
THREADS = 1024
GRACE = 15  # seconds


@app.task
def nudge() -> None:
    """The worker looks at its stop flag between messages."""


@contextmanager
def embedded() -> Iterator[None]:
    with worker([SYNC_QUEUE, WORK_QUEUE]), clock():
        yield


@contextmanager
def worker(queues: Sequence[str], threads: int = THREADS) -> Iterator[threading.Thread]:
    controller = app.WorkController(
        pool_cls="threads",
        concurrency=threads,
        queues=list(queues),
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )
    thread = threading.Thread(target=controller.start, name="worker", daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stopping.set()
        state.should_stop = 0  # type: ignore[assignment]
        if not settings.REDIS_URL:  # With Redis, it wakes by itself.
            nudge.apply_async(retry=False)
        thread.join(GRACE)


@contextmanager
def clock() -> Iterator[threading.Thread]:
    service = beat.Service(app, max_interval=1, scheduler_cls=beat.Scheduler)
    thread = threading.Thread(target=service.start, name="beat", daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        service.stop()
        thread.join(GRACE)


def supervise(thread: threading.Thread, servers: Sequence[web.Server]) -> int:
    """Wait for a signal, and return 0; or 1 if the thread ends first, to have us restarted."""
    for server in servers:
        arguments = [[server.listener]]
        threading.Thread(target=server.run, args=arguments, name="status", daemon=True).start()
    try:
        while thread.is_alive():  # An interrupted join would leave the thread marked as ended.
            time.sleep(1)
    except KeyboardInterrupt:
        return 0
    return 1
