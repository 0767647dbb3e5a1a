"""From an embedded installation's data folder to PostgreSQL. The folder is left as it is."""

from pathlib import Path
from tempfile import TemporaryDirectory

from django.contrib.auth.models import User
from django.db import connection, transaction

from controlplane import datadir
from controlplane.backups import installation, tables
from controlplane.cli import CommandError
from controlplane.runtime import startup
from devices.access import sealing
from devices.models import Cluster, Prometheus, Team


def move(folder: Path, *, replace: bool) -> None:
    with TemporaryDirectory() as name:
        copy = Path(name, datadir.DATABASE_FILE)
        tables.snapshot(folder / datadir.DATABASE_FILE, copy)
        if installation.is_running(copy):
            raise CommandError(
                "Stop `slotboard serve` first, or later edits would be left behind. "
                "After a crash, wait half a minute."
            )
        if former_key := datadir.stored_key(folder):
            _reseal(copy, former_key)
        installation.load(copy, replace=replace, moved_from=folder)


def is_wanted(folder: Path) -> bool:
    """Whether the folder holds a database, and the configured one has never been used."""
    if not (folder / datadir.DATABASE_FILE).exists():
        return False
    with startup.database():
        present = connection.introspection.table_names()
        models = (each for each in (Cluster, User, Team) if each._meta.db_table in present)
        return not any(model.objects.exists() for model in models)


def _reseal(file: Path, former_key: str) -> None:
    """The new installation may have been given a secret key of its own."""
    with startup.database(), tables.opened(file) as copy, transaction.atomic(copy):
        for model in (Cluster, Prometheus):
            rows = model.objects.using(copy).exclude(credential="")
            for pk, sealed in list(rows.values_list("pk", "credential")):
                resealed = sealing.reseal(sealed, model.SEALED_AS, former_key)
                rows.filter(pk=pk).update(credential=resealed)
