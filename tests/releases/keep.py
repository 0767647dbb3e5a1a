"""Keeps this release's formats for later ones to be tested on: `python -m tests.releases.keep`."""

import json
import sqlite3
import tomllib
from contextlib import closing

from controlplane import datadir
from tests.support import ROOT
from tests.support.polling import eventually
from tests.support.slotboard import Server, slotboard

from . import FOLDER

RICHEST_REPORT = "SELECT name, report_digest, body FROM devices_nodereport ORDER BY -length(body)"


def keep(folder):
    folder.mkdir()  # A release's files never change.
    with Server(demo=True) as server:
        server.wait_synced()
        for kept in ("teams", "bindings", "findings", "rejections", "audit"):
            eventually(lambda kept=kept: server.results(f"{kept}/"), timeout=180)
        (folder / "openapi.yaml").write_text(server.api.get("schema/?format=yaml").text)
        data = server.data_dir / datadir.DEMO_FOLDER
        backup = ["backup", folder / "backup.tar.gz", "--data-dir", data]
        slotboard(*backup, home=server.folder, check=True)
        with closing(sqlite3.connect(data / datadir.DATABASE_FILE)) as database:
            name, digest, body = database.execute(RICHEST_REPORT).fetchone()
    report = {"apiVersion": "slotboard.dev/v1", "kind": "NodeReport", "metadata": {"name": name}}
    report |= {"digest": digest, "report": json.loads(body)}
    (folder / "nodereport.json").write_text(json.dumps(report) + "\n")


if __name__ == "__main__":
    keep(FOLDER / tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"])
