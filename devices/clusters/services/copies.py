"""A copy of the database must not write to the clusters that its original manages."""

from pathlib import Path

from django.db import connection, transaction
from django.utils import timezone

from devices.core import writes
from devices.models import Cluster, Installation, Repair
from devices.repairs.rules.repair import Outcome

COPIED = "This database is a copy, or was restored from a backup."


@transaction.atomic
def notice() -> None:
    """Call it at each start, before anything can write to a cluster."""
    if Installation.objects.select_for_update().exclude(home=_home()).exists():
        forbid_writes()
    settle()


def came_from(file: Path) -> bool:
    """Whether these rows were at home in that file, wherever its volume is mounted now."""
    return not Installation.objects.exclude(home__endswith=_inode(file)).exists()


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


def _inode(file: Path) -> str:
    return f", inode {file.stat().st_ino if file.exists() else 0}"


def _home() -> str:
    if connection.vendor == "sqlite":
        # Not the host or the device: those change whenever a pod restarts on the same volume.
        file = Path(connection.settings_dict["NAME"])
        return f"{file.resolve()}{_inode(file)}"
    # A standby that takes over keeps both. pg_restore gives the table a new OID.
    with connection.cursor() as cursor:
        query = "SELECT current_database(), %s::regclass::oid"
        cursor.execute(query, [Installation._meta.db_table])
        return "{}, table {}".format(*cursor.fetchone())
