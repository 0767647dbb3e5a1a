from typing import Any

from django.apps import AppConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from controlplane import tasks


class ControlPlane(AppConfig):
    name = "controlplane"

    def ready(self) -> None:
        tasks.load()
        connection_created.connect(_bound_transactions)


def _bound_transactions(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """A process that freezes inside a transaction would keep its locks, and so its lease.

    It either sends nothing more, or stops reading in the middle of a long answer.
    """
    if connection.vendor == "postgresql":
        connection.connection.execute(
            "SET idle_in_transaction_session_timeout = '30s'; SET tcp_user_timeout = '30s'"
        )
