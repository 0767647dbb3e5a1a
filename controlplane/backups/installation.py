"""Between the configured database and a SQLite file."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from django.contrib.auth.models import User
from django.db import DEFAULT_DB_ALIAS, connection, transaction

from controlplane.backups import tables
from controlplane.cli import CommandError
from controlplane.datadir import DATABASE_FILE
from controlplane.runtime import startup
from devices.clusters.services import copies
from devices.core import leases
from devices.models import Cluster, Installation, SyncLease, Team


def save(file: Path) -> None:
    _copy_to(file)
    # Even if it is unpacked in the original's very place, it must know that it is a copy.
    with closing(sqlite3.connect(file)) as copy, copy:
        table = Installation._meta.db_table
        if copy.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone():
            copy.execute(f"REPLACE INTO {table} (id, home) VALUES (1, 'a backup')")


def _copy_to(file: Path) -> None:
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


def load(file: Path, *, replace: bool, demo: bool = False, moved_from: Path | None = None) -> None:
    """Fill the configured database from a file, which is migrated in place.

    Writes are turned off, unless it was `moved_from` the data folder in which it lived.
    """
    with startup.database(), tables.opened(file) as copy:
        tables.refuse_newer(DEFAULT_DB_ALIAS)
        startup.migrate()
        with transaction.atomic():
            if not replace and any(model.objects.exists() for model in (Cluster, User, Team)):
                raise CommandError("The database already has data. --replace discards it.")
            for alias, name in ((DEFAULT_DB_ALIAS, "database"), (copy, "backup")):
                if demo and Cluster.objects.using(alias).filter(demo=False).exists():
                    raise CommandError(f"The {name} holds real clusters, so it is not the demo's.")
            tables.copy_tables(copy, DEFAULT_DB_ALIAS)
            # An epoch that no worker has had: one that still runs must not write to these rows.
            SyncLease.objects.update(epoch=time.time_ns() // 1000, expires_at=None)
            if not (moved_from and copies.came_from(moved_from / DATABASE_FILE)):
                copies.forbid_writes()
            copies.settle()


def is_running(file: Path) -> bool:
    """Whether a server was syncing a cluster into this database a moment ago."""
    with startup.database(), tables.opened(file) as copy:
        return SyncLease.objects.using(copy).exclude(leases.LAPSED).exists()
