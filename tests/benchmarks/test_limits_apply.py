"""The limits on what one apply changes. All its documents are read before it is refused."""

import json

import pytest
import yaml

from devices.access import SYSTEM
from devices.files.services import transfer
from devices.models import Binding, Cluster
from tests.support.bindings import body

from .limits import capped, names, refusal_in
from .test_import import grants, rates, teams


def applied(api, documents, **options):
    text = "\n---\n".join(map(json.dumps, documents))
    return api.post("files/apply/", {"files": [{"name": "a", "text": text}]} | options)


def aliases(count, _):
    usual = {"kind": "DeviceAlias", "cluster": "lab", "source": "akri", "note": "a"}
    return (usual | {"key": key} for key in names(count, "akri/cam-"))


def bindings(count, _):
    """As an export has them, each with one role."""
    asked = {"kind": "DeviceBinding"} | body({"left": {"configuration": "cam"}})
    transfer.import_documents(SYSTEM, json.dumps(asked))
    exported = json.dumps(yaml.safe_load(transfer.export_bindings(SYSTEM)))
    Binding.objects.all().delete()
    return [json.loads(exported.replace("drive", name)) for name in names(count)]


def clusters(count, _):
    Cluster.objects.bulk_create(Cluster(name=name) for name in names(count))
    return ({"kind": "ClusterSettings", "name": name, "paused": True} for name in names(count))


@pytest.mark.parametrize(
    ("row", "most", "documents"),
    [
        ("Bindings that it changes in all", 5000, bindings),
        ("Aliases that it changes", 50_000, aliases),
        ("Teams that it changes", 1000, teams),
        ("Grants that it changes", 5000, grants),
        ("Rates that it changes", 2000, rates),
        ("Clusters whose settings it changes", 500, clusters),
    ],
)
def test_changes(figures, robot, api, row, most, documents):
    stated = list(documents(most + 1, 0))
    with capped(figures, f"{row}: refused", seconds=20):
        assert f"At most {most:,} " in refusal_in(applied(api, stated))
    with capped(figures, f"{row}: at {most:,}", seconds=90):
        assert len(applied(api, stated[:most]).json()["changes"]) == most


def test_written_bindings_that_it_prunes(figures, robot, api):
    stated = bindings(102, 0)
    applied(api, stated)
    Binding.objects.update(written=True)
    Cluster.objects.update(allow_writes=True)

    with capped(figures, "Written bindings that it prunes: refused, and at 100"):
        assert "at most 100 bindings" in refusal_in(applied(api, stated[:1], prune=True))
        assert not refusal_in(applied(api, stated[:2], prune=True))

    assert Binding.objects.filter(deleting=True).count() == 100
