"""Whether a server is using the database. Each way of telling ends with its process."""

import fcntl
import os
from pathlib import Path

from django.db import connection

APPLICATION = "slotboard server"


def announce() -> None:
    """Call it once Django is set up, before the first connection."""
    if connection.vendor == "sqlite":
        fcntl.flock(_open_folder(), fcntl.LOCK_SH)  # It stays open for good.
    else:
        os.environ.setdefault("PGAPPNAME", APPLICATION)


def has_server() -> bool:
    if connection.vendor != "sqlite":
        with connection.cursor() as cursor:
            others = "datname = current_database() AND application_name = %s"
            cursor.execute(f"SELECT 1 FROM pg_stat_activity WHERE {others}", [APPLICATION])
            return cursor.fetchone() is not None
    folder = _open_folder()
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(folder)
    return False


def _open_folder() -> int:
    return os.open(Path(connection.settings_dict["NAME"]).parent, os.O_RDONLY)
