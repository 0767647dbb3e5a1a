"""From a command line to a Django that is ready, or to one line that says why not."""

import argparse
import gc
import os
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import django
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from controlplane import datadir
from controlplane.cli import CommandError, absolute_path

OPEN_FILES = 10_240  # Each cluster keeps a socket for each source, and each viewer one.
# Imports, migrations and pages of objects make a great many containers, and little garbage.
GC_THRESHOLD = (50_000, 5, 5)


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=absolute_path,
        default=datadir.location(),
        metavar="D",
        help="the folder for the database and the secret key (default: %(default)s)",
    )


def start_django(folder: Path) -> None:
    """Import models, and whatever imports them, only after this."""
    # A process that is given a database and a key may have nowhere to write.
    needs_folder = not (os.environ.get("SLOTBOARD_DATABASE_URL") and datadir.existing_key(folder))
    try:
        if needs_folder:
            datadir.prepare(folder)
    except OSError as error:
        raise CommandError(f"Cannot write to the data folder {folder}: {error.strerror}.") from None
    os.environ["SLOTBOARD_DATA_DIR"] = str(folder)
    os.environ["DJANGO_SETTINGS_MODULE"] = "controlplane.settings"
    _allow_open_files()
    gc.set_threshold(*GC_THRESHOLD)
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise CommandError(str(error)) from None


def _allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def collect_garbage_from_now() -> None:
    """What is loaded by now lives for ever, so collections need not visit it."""
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLD)
    gc.enable()


@contextmanager
def database() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        raise CommandError(f"Cannot use the database: {' '.join(str(error).split())}") from None


def migrate(alias: str = DEFAULT_DB_ALIAS) -> None:
    connection = connections[alias]
    with database(), _alone(connection):
        if not connection.introspection.table_names():
            _create_tables(connection)
        elif unapplied_migrations(alias):
            call_command("migrate", database=alias, verbosity=0, skip_checks=True)


def _create_tables(connection: BaseDatabaseWrapper) -> None:
    """Migrations only shape tables, and replaying them takes many times as long as this."""
    executor = MigrationExecutor(connection)
    with connection.schema_editor() as editor:
        editor.create_model(executor.recorder.Migration)
        for model in apps.get_models():
            editor.create_model(model)
        applied = (
            executor.recorder.Migration(app=app, name=name)
            for app, name in executor.loader.graph.nodes
        )
        executor.recorder.migration_qs.bulk_create(applied)


def unapplied_migrations(alias: str = DEFAULT_DB_ALIAS) -> bool:
    executor = MigrationExecutor(connections[alias])
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _alone(connection: BaseDatabaseWrapper) -> Iterator[None]:
    """Processes that migrate one PostgreSQL database at once take turns."""
    if connection.vendor != "postgresql":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtext('slotboard migrate'))")
    try:
        yield
    finally:
        connection.close()  # which releases the lock
