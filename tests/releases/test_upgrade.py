"""A released data folder, upgraded in place. That takes seconds, so the tests share one."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

from controlplane.datadir import DATABASE_FILE
from tests.support.slotboard import slotboard
from tests.support.snapshots import of_sqlite

from . import RELEASES

pytestmark = pytest.mark.slow

PROPERTIES = {"SNMP_COMMUNITY": "s3cr3t", "URL": "snmp://10.0.0.9?community=s3cr3t", "PORT": "161"}
HIDDEN = {name: value.replace("s3cr3t", "[redacted]") for name, value in PROPERTIES.items()}
PLANTED = [
    "UPDATE devices_deviceinstance SET body = json_set(body, '$.spec.brokerProperties', json(?))",
    "UPDATE devices_deviceconfiguration SET body = json_set(body, '$.spec.brokerProperties', "
    "json(?), '$.spec.discoveryHandler.discoveryDetails', 'community: s3cr3t')",
    "UPDATE devices_device SET properties = ?, search = search || ' s3cr3t' WHERE source = 'akri'",
    "UPDATE devices_binding SET choices = json_set(choices, '$[0].properties', json(?))",
    "UPDATE devices_auditentry SET action = 'configuration.edit', "
    "after = json_object('broker_properties', json(?))",
]
WRITES_TURNED_OFF = """
    UPDATE devices_cluster SET allow_writes = 0, auto_repair = 1;
    INSERT INTO devices_auditentry
        (at, actor, action, subject, cluster_id, cluster_name, namespace, before, after, reason)
    SELECT '2026-01-01', 'ada', 'cluster.update', name, id, name, '',
        '{"allow_writes": true}', '{"allow_writes": false}', ''
    FROM devices_cluster ORDER BY id LIMIT 1;
"""


def unpack(release, folder):
    with tarfile.open(release / "backup.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def migrate(folder):
    done = slotboard("migrate", "--data-dir", folder, home=folder.parent)
    assert done.returncode == 0, done.stderr
    return folder


def rows(folder, query):
    with closing(sqlite3.connect(folder / DATABASE_FILE)) as database:
        return database.execute(query).fetchall()


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """The first release's, and its files' bytes before any test has opened the database."""
    folder = unpack(RELEASES[0], tmp_path_factory.mktemp("upgraded") / "data")
    with closing(sqlite3.connect(folder / DATABASE_FILE)) as database, database:
        for statement in PLANTED:
            assert database.execute(statement, [json.dumps(PROPERTIES)]).rowcount
        database.execute("UPDATE devices_source SET cursor = '7'")
        database.executescript(WRITES_TURNED_OFF)
    return migrate(folder), {file.name: file.read_bytes() for file in folder.iterdir()}


def test_no_trace_of_a_secret_stays_in_the_data_folder(first):
    folder, files = first

    assert not [name for name, content in files.items() if b"s3cr3t" in content]
    kept = rows(folder, "SELECT properties FROM devices_device WHERE source = 'akri'")
    assert json.loads(kept[0][0]) == HIDDEN
    cursors = dict(rows(folder, "SELECT kind, cursor FROM devices_source"))
    assert (cursors["instances"], cursors["leases"]) == ("", "7")


def test_writes_turned_off_in_the_first_release_stay_off(first):
    found = rows(first[0], "SELECT writes_forbidden, auto_repair FROM devices_cluster ORDER BY id")

    assert found[:2] == [(1, 0), (0, 0)]


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_it_gets_the_schema_of_a_first_start(release, first, tmp_path):
    folder = first[0] if release == RELEASES[0] else migrate(unpack(release, tmp_path / "old"))

    upgraded, fresh = (
        of_sqlite(each / DATABASE_FILE) for each in (folder, migrate(tmp_path / "new"))
    )

    assert upgraded.rows["devices_team"]
    assert upgraded.schema == fresh.schema
    assert upgraded.rows["django_migrations"] == fresh.rows["django_migrations"]
