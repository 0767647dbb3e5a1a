"""Programs written against a release keep working, and what it stored keeps opening."""

import copy
import json
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from functools import cache

import msgspec
import pytest
import yaml

from controlplane import datadir
from devices.inventory.report import NodeReport
from devices.models import Problem, Slot
from tests.support import ROOT
from tests.support.fleet import node
from tests.support.slotboard import clean_environment, slotboard

from . import RELEASES
from .promises import breaks

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)

READ_EVERY_ROW = """
import json
from django.apps import apps
from devices.models.observed import Observed
rows = {model._meta.db_table: list(model.objects.all()) for model in apps.get_models()}
assert all(row.parsed for table in rows.values() for row in table if isinstance(row, Observed))
print(json.dumps({table: len(its) for table, its in rows.items()}))
"""


def schema_of(release):
    return yaml.load((release / "openapi.yaml").read_text(), yaml.CSafeLoader)


@each_release
def test_api_keeps_its_promises(release, api):
    assert breaks(schema_of(release), api.get("schema/").json()) == []


def test_breaking_changes_are_noticed_and_additions_are_not():
    old = schema_of(RELEASES[-1])
    new = copy.deepcopy(old)
    slot = new["components"]["schemas"]["Slot"]
    slot["properties"]["colour"] = {"type": "string"}
    assert breaks(old, new) == []

    del new["paths"]["/api/v1/nodes/"]
    slot["properties"]["name"] = {"type": "integer"}
    new["paths"]["/api/v1/slots/"]["get"]["parameters"].append(
        {"name": "site", "required": True, "schema": {}}
    )
    assert {
        "get /api/v1/nodes/: no longer there",
        "get /api/v1/slots/{id}/ 200:application/json .name: no longer of type string",
        "get /api/v1/slots/ ?site: newly demanded",
    } <= set(breaks(old, new))


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    """Gives the data folder into which a release's backup was restored. Only read it."""

    @cache
    def folder_of(release):
        home = tmp_path_factory.mktemp("restored")
        restore = ["restore", release / "backup.tar.gz", "--data-dir", home / "data"]
        slotboard(*restore, home=home, check=True)
        return home / "data"

    return folder_of


@each_release
@pytest.mark.slow
def test_database_opens_whole(release, restored, tmp_path):
    with tarfile.open(release / "backup.tar.gz") as archive:
        archive.extractall(tmp_path / "old", filter="data")

    environment = clean_environment(tmp_path, SLOTBOARD_DATA_DIR=restored(release))
    command = [sys.executable, "manage.py", "shell", "--verbosity=0", "-c", READ_EVERY_ROW]
    counts = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))

    with closing(sqlite3.connect(tmp_path / "old" / datadir.DATABASE_FILE)) as old:
        ours = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'devices_%'"
        tables = [name for (name,) in old.execute(ours)]
        before = {t: old.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in tables}
    assert before["devices_team"] and before["devices_holding"]
    assert before.items() <= counts.items()


READ_HOURS = """
import json
from devices.access import SYSTEM
from devices.chargeback.queries.hours import device_hours
rows = device_hours(SYSTEM, {"since": "2020-01-01", "until": "%s"})
print(json.dumps([(r.resource, r.model, r.hours, r.gpu_hours) for r in rows]))
"""


@pytest.mark.slow
def test_the_first_releases_hours_are_kept_and_get_their_models(restored, tmp_path):
    backup = RELEASES[0] / "backup.tar.gz"
    with tarfile.open(backup) as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / datadir.DATABASE_FILE)) as old:
        [(end,)] = old.execute("SELECT datetime(max(opened_at), '+1 hour') FROM devices_charge")
        hours = "amount * 24 * (julianday(coalesce(closed_at, ?)) - julianday(held_since))"
        [(before,)] = old.execute(f"SELECT sum({hours}) FROM devices_charge", [end])

    environment = clean_environment(tmp_path, SLOTBOARD_DATA_DIR=restored(RELEASES[0]))
    command = [sys.executable, "manage.py", "shell", "--verbosity=0", "-c", READ_HOURS % end]
    rows = json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))

    assert sum(row[2] for row in rows) == pytest.approx(before, abs=0.01)
    parts = {(resource, model): round(gpus / hours, 2) for resource, model, hours, gpus in rows}
    assert {
        ("nvidia.com/gpu", "NVIDIA-H100-80GB-HBM3"): 1,
        ("nvidia.com/gpu", "unknown"): 1,
        ("nvidia.com/gpu.shared", "NVIDIA-L4"): 0.25,
        ("nvidia.com/mig-1g.5gb", "NVIDIA-A100-SXM4-40GB"): 0.14,
        ("gpu.nvidia.com", "NVIDIA-GB200"): 1,
        ("pinned-cpus", ""): 0,
    }.items() <= parts.items()


@each_release
def test_node_report_is_read_whole(release, fleet):
    stored = json.loads((release / "nodereport.json").read_text())

    fleet.put(node(stored["metadata"]["name"]), stored)

    understood = msgspec.json.encode(msgspec.convert(stored, NodeReport).report)
    assert json.loads(understood) == stored["report"]
    assert Slot.objects.count() == len(stored["report"]["devices"])
    assert not Problem.objects.exists()
