"""The Celery application, and the two ways in which a feature gives it work."""

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

from celery import Celery
from celery.signals import worker_shutting_down
from kombu.exceptions import OperationalError
from redis import RedisError

if TYPE_CHECKING:
    from devices.services.jobs import Run

# Turns of sync last for minutes, so they have a queue of their own and cannot starve the rest.
SYNC_QUEUE = "sync"
WORK_QUEUE = "work"

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")
app = Celery("slotboard")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.task_default_queue = WORK_QUEUE

stopping = threading.Event()  # tells long tasks that their worker is shutting down
worker_shutting_down.connect(lambda **_: stopping.set(), weak=False)

Handler = TypeVar("Handler", bound="Callable[[Run], Any]")
job_handlers: dict[str, "Callable[[Run], Any]"] = {}


def every(seconds: float) -> Callable[[Callable[[], None]], Any]:
    """Make a function a task that beat sends periodically.

    A run may be lost. A process skips a run while its last goes on; two processes may overlap.
    """

    def schedule(function: Callable[[], None]) -> Any:
        running = threading.Lock()

        @app.task
        @wraps(function)
        def task() -> None:
            if running.acquire(blocking=False):
                try:
                    function()
                finally:
                    running.release()

        app.add_periodic_task(seconds, task.s(), name=task.name, expires=max(seconds, 10))
        return task

    return schedule


def runs(kind: str) -> Callable[[Handler], Handler]:
    """Make a function the handler of a kind of Job. It returns the job's result."""

    def register(handler: Handler) -> Handler:
        job_handlers[kind] = handler
        return handler

    return register


def queue_depths() -> dict[str, int] | None:
    """How many tasks wait in each queue, or None if the broker does not answer."""
    try:
        with app.connection_for_read(connect_timeout=2) as broker:
            channel: Any = broker.ensure_connection(max_retries=0).default_channel
            return {q: channel.queue_declare(q).message_count for q in (SYNC_QUEUE, WORK_QUEUE)}
    except (OperationalError, RedisError):
        return None
