"""The Celery application, and the two ways in which a feature gives it work."""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from celery import Celery
from celery.signals import worker_shutting_down
from kombu.exceptions import OperationalError

if TYPE_CHECKING:
    from devices.core.jobs.services import Run

logger = logging.getLogger(__name__)

# Turns of sync last for minutes, so they have a queue of their own and cannot starve the rest.
SYNC_QUEUE = "sync"
WORK_QUEUE = "work"

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")
# Or each worker would load every view and template library, for checks that CI has run.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
app = Celery("slotboard")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.task_default_queue = WORK_QUEUE
app.conf.task_routes = {
    "controlplane.tasks.sync.sync_cluster": {"queue": SYNC_QUEUE},
    # That queue has threads to spare for waiting on the network.
    "controlplane.tasks.utilisation.read_prometheus": {"queue": SYNC_QUEUE},
    "controlplane.tasks.health.send_alerts": {"queue": SYNC_QUEUE},
}

stopping = threading.Event()  # tells long tasks that their worker is shutting down
worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)

Handler = TypeVar("Handler", bound="Callable[[Run], Any]")
job_handlers: dict[str, "Callable[[Run], Any]"] = {}

Chore = Callable[[], None]
_chores: defaultdict[float, dict[Chore, threading.Lock]] = defaultdict(dict)


def every(seconds: float) -> Callable[[Chore], Chore]:
    """Have a worker call a function periodically.

    A run may be lost. A process skips a run while its last goes on; two processes may overlap.
    """

    def schedule(chore: Chore) -> Chore:
        if seconds not in _chores:
            name, expires = f"every {seconds} s", max(seconds, 10)
            app.add_periodic_task(seconds, do_chores.s(seconds), name=name, expires=expires)
        _chores[seconds][chore] = threading.Lock()
        return chore

    return schedule


@app.task
def do_chores(period: float) -> None:
    """One message stands for all chores of a period, as it costs more than most of them do.

    A slow one holds up the others until the next message, which passes it by.
    """
    for chore, running in _chores[period].items():
        if running.acquire(blocking=False):
            try:
                chore()
            except Exception:
                logger.exception("The periodic task %s failed", chore.__name__)
            finally:
                running.release()


def runs(kind: str) -> Callable[[Handler], Handler]:
    """Make a function the handler of a kind of Job. It returns the job's result."""

    def register(handler: Handler) -> Handler:
        job_handlers[kind] = handler
        return handler

    return register


def queue_depths() -> dict[str, int] | None:
    """How many tasks wait in each queue, or None if the broker does not answer."""
    from redis import RedisError  # Slow to load, and the embedded mode has no other use for it.

    try:
        with app.connection_for_read(connect_timeout=2) as broker:
            channel: Any = broker.ensure_connection(max_retries=0).default_channel
            return {q: channel.queue_declare(q).message_count for q in (SYNC_QUEUE, WORK_QUEUE)}
    except (OperationalError, RedisError):
        return None
