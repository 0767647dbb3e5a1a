"""An upgrade hides the secrets that an older release stored in clear."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.support import ROOT
from tests.support.slotboard import slotboard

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


@pytest.mark.slow
def test_no_trace_stays_in_the_data_folder(tmp_path):
    folder = tmp_path / "data"
    with tarfile.open(ROOT / "tests/releases/0.1.0/backup.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    with closing(sqlite3.connect(folder / "slotboard.sqlite3")) as database, database:
        for statement in PLANTED:
            assert database.execute(statement, [json.dumps(PROPERTIES)]).rowcount
        database.execute("UPDATE devices_source SET cursor = '7'")

    done = slotboard("migrate", "--data-dir", folder, home=tmp_path)

    assert done.returncode == 0, done.stderr
    assert not [file for file in folder.iterdir() if b"s3cr3t" in file.read_bytes()]
    with closing(sqlite3.connect(folder / "slotboard.sqlite3")) as database:
        kept = database.execute("SELECT properties FROM devices_device WHERE source = 'akri'")
        assert json.loads(kept.fetchone()[0]) == HIDDEN
        cursors = dict(database.execute("SELECT kind, cursor FROM devices_source"))
    assert (cursors["instances"], cursors["leases"]) == ("", "7")
