"""The start of a process that shares PostgreSQL, Redis and a secret key with others."""

import gc
import logging
import os
import signal
import time
from pathlib import Path

from controlplane import datadir
from controlplane.cli import CommandError
from controlplane.runtime import presence, startup

logger = logging.getLogger(__name__)


def start(folder: Path) -> None:
    """Returns once the database has this release's tables."""
    for name in ("SLOTBOARD_DATABASE_URL", "SLOTBOARD_REDIS_URL"):
        if not os.environ.get(name, "").strip():
            raise CommandError(f"Set {name}. Without services, use `slotboard serve`.")
    if not datadir.existing_key(folder):
        raise CommandError("Set SLOTBOARD_SECRET_KEY, to the same value for every process.")
    # A container's first process ignores signals that it has no handler for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.disable()
    startup.start_django(folder)
    presence.announce()
    startup.collect_garbage_from_now()
    with startup.database():
        if startup.unapplied_migrations():
            logger.info("Waiting for `slotboard migrate`.")
        while startup.unapplied_migrations():
            time.sleep(1)

        from devices.clusters.services import copies

        copies.notice()
