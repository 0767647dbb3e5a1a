"""Copying every table from one database to another, of either kind."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model

from controlplane.cli import CommandError
from controlplane.runtime import startup

BATCH = 2000
FILE = "file"  # the alias of the SQLite file that `opened` gives


def snapshot(database: Path, copy: Path) -> None:
    """A consistent copy of a SQLite file, even while a server writes to it."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True)) as source:
            source.execute("VACUUM INTO ?", [str(copy)])
    except sqlite3.Error as error:
        raise CommandError(f"Cannot copy {database}: {error}.") from None


@contextmanager
def opened(file: Path) -> Iterator[str]:
    """The alias of a SQLite file, which is first migrated to this release's tables."""
    described = {DEFAULT_DB_ALIAS: {"ENGINE": "django.db.backends.sqlite3", "NAME": file}}
    connections.settings[FILE] = connections.configure_settings(described)[DEFAULT_DB_ALIAS]
    try:
        refuse_newer(FILE)
        startup.migrate(FILE)
        yield FILE
    finally:
        connections[FILE].close()
        del connections[FILE], connections.settings[FILE]


def refuse_newer(alias: str) -> None:
    loader = MigrationLoader(connections[alias])
    if loader.applied_migrations.keys() - loader.disk_migrations.keys():
        raise CommandError("This data is from a newer release of Slotboard. Use that release.")


def copy_tables(source: str, target: str) -> None:
    """Replace all of the target's rows with the source's of one instant, or change nothing."""
    models = [each for each in apps.get_models(include_auto_created=True) if not each._meta.proxy]
    writer = connections[target]
    with transaction.atomic(source), transaction.atomic(target), writer.cursor() as cursor:
        if connections[source].vendor == "postgresql":
            with connections[source].cursor() as reader:
                reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        tables = [model._meta.db_table for model in models]
        for statement in writer.ops.sql_flush(no_style(), tables):
            cursor.execute(statement)
        for model in models:  # in any order, since foreign keys are checked at commit
            _copy_rows(model, source, target)
        for statement in writer.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy_rows(model: type[Model], source: str, target: str) -> None:
    # Not bulk_create, which would set every `auto_now` column to the present.
    writer, fields = connections[target], model._meta.local_concrete_fields
    table = writer.ops.quote_name(model._meta.db_table)
    columns = ", ".join(writer.ops.quote_name(str(field.column)) for field in fields)
    insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"

    def stored(field: Field, value: Any) -> Any:
        # In a JSON column that may not be empty, None is JSON's null.
        return None if value is None and field.null else field.get_db_prep_value(value, writer)

    everything = model._base_manager.using(source).order_by()
    rows = everything.values_list(*(field.attname for field in fields)).iterator(BATCH)
    with writer.cursor() as cursor:
        while batch := list(islice(rows, BATCH)):
            cursor.executemany(insert, [list(map(stored, fields, row)) for row in batch])
