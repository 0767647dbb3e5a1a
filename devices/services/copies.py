"""A copy of the database must not write to the clusters that its original manages."""

from pathlib import Path

from django.db import connection, transaction
from django.utils import timezone

from devices.models import Cluster, Installation, Repair
from devices.reconcile.repair import Outcome
from devices.services import writes

COPIED = "This database is a copy, or was restored from a backup."


@transaction.atomic
def notice() -> None:
    """Call it at each start, before anything can write to a cluster."""
    if was_copied(_home()):
        forbid_writes()
    settle()


def was_copied(found_at: str) -> bool:
    return Installation.objects.select_for_update().exclude(home=found_at).exists()


def forbid_writes() -> None:
    for cluster in Cluster.objects.filter(demo=False):
        writes.switch(cluster, COPIED, allow_writes=False, writes_forbidden=True)
    # A half-done repair may write with writes off, but these are the original's to finish.
    Repair.objects.filter(finished_at=None).update(
        outcome=Outcome.CANCELLED, message=COPIED, finished_at=timezone.now(), due_at=None
    )


def settle() -> None:
    """Make this place the database's home."""
    Installation.objects.update_or_create(pk=1, defaults={"home": _home()})


def home_of(file: Path) -> str:
    """Not the host or the device: those change whenever a pod restarts on the same volume."""
    return f"{file.resolve()}, inode {file.stat().st_ino if file.exists() else 0}"


def _home() -> str:
    if connection.vendor == "sqlite":
        return home_of(Path(connection.settings_dict["NAME"]))
    # A standby that takes over keeps both. pg_restore gives the table a new OID.
    with connection.cursor() as cursor:
        query = "SELECT current_database(), %s::regclass::oid"
        cursor.execute(query, [Installation._meta.db_table])
        return "{}, table {}".format(*cursor.fetchone())
