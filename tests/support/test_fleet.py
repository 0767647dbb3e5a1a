from django.apps import apps
from django.db import transaction

from devices.clusters.services import registry as clusters
from devices.core import leases
from devices.inventory.events import Kind, Listed
from devices.observe import Observer

from .fleet import Fleet


def rows_after(step):
    """Of times and ids, only whether they are set."""

    def plain(row):
        return {k: bool(v) if k.endswith(("_at", "since", "id")) else v for k, v in row.items()}

    with transaction.atomic():
        step()
        rows = {model: list(map(plain, model.objects.values())) for model in apps.get_models()}
        transaction.set_rollback(True)
    return rows


def test_a_new_fleet_is_as_after_a_first_sync(db):
    def sync():
        observer = Observer(leases.take(clusters.register("lab", pk=1).pk))
        observer.apply(Listed(kind, [], first=True, last=True, cursor="0") for kind in Kind)

    assert rows_after(lambda: Fleet("lab", pk=1)) == rows_after(sync)
