"""Between the configured database and a SQLite file."""

import time
from pathlib import Path

from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS, connection, transaction

from controlplane.backups import tables
from controlplane.cli import CommandError
from controlplane.runtime import startup
from devices.models import Cluster, SyncLease, Team
from devices.services import leases


def save(file: Path) -> None:
    if connection.vendor == "sqlite":
        tables.snapshot(Path(connection.settings_dict["NAME"]), file)
        return
    with startup.database():
        tables.refuse_newer(DEFAULT_DB_ALIAS)
        if startup.unapplied_migrations():
            raise CommandError(
                "The database lacks this release's tables. Back it up with the release that it "
                "runs, or with pg_dump."
            )
        with tables.opened(file) as copy:
            tables.copy_tables(DEFAULT_DB_ALIAS, copy)


def load(file: Path, *, replace: bool) -> None:
    """Fill the configured database from a file, which is migrated in place."""
    with startup.database(), tables.opened(file) as copy:
        tables.refuse_newer(DEFAULT_DB_ALIAS)
        startup.migrate()
        with transaction.atomic():
            if not replace and any(model.objects.exists() for model in (Cluster, User, Team)):
                raise CommandError("The database is in use already. --replace discards its data.")
            tables.copy_tables(copy, DEFAULT_DB_ALIAS)
            # An epoch that no worker has had: one that still runs must not write to these rows.
            SyncLease.objects.update(epoch=time.time_ns() // 1000, expires_at=None)


def is_running(file: Path) -> bool:
    """Whether a server was syncing a cluster into this database a moment ago."""
    with startup.database(), tables.opened(file) as copy:
        return SyncLease.objects.using(copy).exclude(leases.LAPSED).exists()
