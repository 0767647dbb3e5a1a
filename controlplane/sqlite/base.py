"""Writers take turns before they ask SQLite for its one lock.

SQLite has no queue: a writer that finds it locked sleeps for up to 100 ms and tries again. Beside
a busy sync, an edit, an admission or a binding would wait for seconds, or until it timed out.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

from controlplane.sqlite.queue import Queue

_queues: defaultdict[str, Queue] = defaultdict(Queue)  # by file


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._held: Queue | None = None
        self.execute_wrappers.append(self._in_turn)

    def _in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self._held or sql.startswith(("SELECT", "PRAGMA")):
            return execute(sql, *rest)
        queue = _queues[str(self.settings_dict["NAME"])]
        if not queue.enter(self.settings_dict["OPTIONS"]["timeout"]):
            raise OperationalError("database is locked")
        self._held = queue
        try:
            return execute(sql, *rest)
        finally:
            if not self.connection.in_transaction:
                self._leave()

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]  # If it fails, Django rolls back.
        self._leave()

    def _rollback(self) -> None:
        super()._rollback()  # type: ignore[misc]  # If it fails, Django closes.
        self._leave()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._leave()

    def _leave(self) -> None:
        held, self._held = self._held, None
        if held:
            held.leave()
