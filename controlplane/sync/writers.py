"""The few threads in which all turns do their database work, first come, first served.

With a connection for each turn, hundreds of clusters would use up PostgreSQL's connections. On
SQLite they would all stand in line for its one lock, ahead of every edit and admission.
"""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from django.db import connection

T = TypeVar("T")

AT_ONCE = 4  # on PostgreSQL
REST = 0.05  # of a job's time; other processes poll for SQLite's lock, and must find it free
IDLE = 10  # seconds after which a writer closes its connection
# Ids are hashes, so a batch touches pages all over each index: more than SQLite's defaults hold.
PRAGMAS = ("cache_size = -48000", "temp_store = MEMORY", "wal_autocheckpoint = 8000")

_jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
_started = threading.Lock()


def write(job: Callable[[], T]) -> T:
    """Wait for a writer to run `job`, and return or raise what it did."""
    if _started.acquire(blocking=False):
        for _ in range(1 if connection.vendor == "sqlite" else AT_ONCE):
            threading.Thread(target=_work, name="sync writer", daemon=True).start()
    outcome: Future[T] = Future()
    _jobs.put((job, outcome))
    return outcome.result()


def _connect() -> None:
    if connection.vendor == "sqlite" and connection.connection is None:
        with connection.cursor() as cursor:
            for pragma in PRAGMAS:
                cursor.execute(f"PRAGMA {pragma}")


def _work() -> None:
    while True:
        try:
            job, outcome = _jobs.get(timeout=IDLE)
        except queue.Empty:
            connection.close()
            continue
        began = time.monotonic()
        try:
            _connect()
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)
            connection.close()  # It may be what broke.
        if connection.vendor == "sqlite":
            time.sleep(REST * (time.monotonic() - began))
