"""A server whose data folder is on a small file system, which then fills."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.processes import program
from tests.support.slotboard import clean_environment

STORY = """
import contextlib, io, json, os
from controlplane.cli import main
from controlplane.runtime import startup
from pathlib import Path
startup.start_django(folder := Path(os.environ["SLOTBOARD_DATA_DIR"]))
startup.migrate()
from django.test import Client
from controlplane.celery import do_chores, every
from devices.models import Role
from tests.support.site import make_user
client = Client(headers={"Host": "localhost", "Authorization": "Bearer " + "t" * 32})
client.force_login(make_user("ada", Role.VIEWER))

def look():
    with contextlib.redirect_stdout(io.StringIO()) as doctor:
        main(["doctor"])
    name = f"team-{os.urandom(4).hex()}"
    body = {"name": name, "limits": {f"example.com/{'x' * 60}{n}": 1 for n in range(200)}}
    api = client.post("/api/v1/teams/", body, "application/json")
    page, ready, metrics = (client.get(path).text for path in ("/nodes/", "/readyz", "/metrics"))
    texts = page, ready, doctor.getvalue(), api.text
    return [*("disk is full" in text for text in texts), "disk_full 1.0" in metrics]

with contextlib.suppress(OSError), open(folder / "ballast", "wb", 0) as ballast:
    while ballast.write(bytes(4096)):
        pass
full = look()
every(86_400)(lambda: [make_user(f"user-{n}", Role.VIEWER) for n in range(100)])
do_chores(86_400)
(folder / "ballast").unlink()
print(json.dumps([full, look()]))
"""


@pytest.mark.slow
def test_the_page_the_api_doctor_and_a_metric_say_so_until_there_is_room(tmp_path):
    small = ["--dev-bind", "/", "/", "--size", str(32 * 2**20), "--tmpfs", tmp_path]
    environment = clean_environment(
        tmp_path, SLOTBOARD_DATA_DIR=tmp_path, SLOTBOARD_BOOTSTRAP_TOKEN="t" * 32
    )
    command = [program("bwrap"), "--unshare-user", *small, sys.executable, "-c", STORY]

    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    assert "The disk is full. The periodic task" in done.stderr and "Traceback" not in done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == [[True] * 5, [False] * 5]
