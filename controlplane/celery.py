"""The Celery application, and the two ways in which a feature gives it work."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from celery import Celery

if TYPE_CHECKING:
    from devices.services.jobs import Run

# Turns of sync last for minutes, so they have a queue of their own and cannot starve the rest.
SYNC_QUEUE = "sync"
WORK_QUEUE = "work"

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")
app = Celery("slotboard")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.task_default_queue = WORK_QUEUE

Handler = TypeVar("Handler", bound="Callable[[Run], Any]")
job_handlers: dict[str, "Callable[[Run], Any]"] = {}


def every(seconds: float) -> Callable[[Callable[[], None]], Any]:
    """Make a function a task that beat sends periodically. Runs may overlap, and may be lost."""

    def schedule(function: Callable[[], None]) -> Any:
        task = app.task(function)
        app.add_periodic_task(seconds, task.s(), name=task.name, expires=max(seconds, 10))
        return task

    return schedule


def runs(kind: str) -> Callable[[Handler], Handler]:
    """Make a function the handler of a kind of Job. It returns the job's result."""

    def register(handler: Handler) -> Handler:
        job_handlers[kind] = handler
        return handler

    return register
