"""Whether the database's disk is full. PostgreSQL's is known only by the writes that fail."""

import logging
import shutil
import time
from pathlib import Path

from django.db import OperationalError, connection

FULL = (
    "The database's disk is full, so no change can be saved, and what is shown is getting old. "
    "Free some space, or enlarge the volume. Slotboard then goes on by itself."
)
LEAST_FREE = 4 * 2**20  # bytes; one batch of sync may need this much
REMEMBERED_FOR = 30  # seconds; a running server tries to write far more often

_failed_at = -float("inf")


def free_bytes() -> int | None:
    if connection.vendor != "sqlite":
        return None
    folder = Path(connection.settings_dict["NAME"]).parent
    return shutil.disk_usage(folder).free if folder.is_dir() else None


def is_full() -> bool:
    free = free_bytes()
    return free < LEAST_FREE if free is not None else time.monotonic() - _failed_at < REMEMBERED_FOR


def explains(error: BaseException) -> bool:
    """Whether a full disk is the cause of a database's error."""
    global _failed_at
    cause = error.__cause__
    if getattr(cause, "sqlstate", "") == "53100":  # PostgreSQL's disk_full
        _failed_at = time.monotonic()
    return is_full() or getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL"


class WithoutTraceback(logging.Filter):
    """While the disk is full every task fails, and its log may be on that disk too."""

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info and record.exc_info[1]
        if isinstance(error, OperationalError) and explains(error):
            record.msg, record.args = f"The disk is full. {record.getMessage()}", None
            record.exc_info = record.exc_text = None
        return True
