import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from tests.support import ROOT
from tests.support.processes import free_port
from tests.support.slotboard import Server, clean_environment

pytestmark = pytest.mark.slow


@pytest.fixture
def refusal(tmp_path):
    """Run `serve`, expecting it to refuse; return its one line."""

    def run(*flags, **env):
        defaults = ["--data-dir", tmp_path / "data", "--bind", f"127.0.0.1:{free_port()}"]
        command = [sys.executable, "-m", "controlplane", "serve", *defaults, *flags]
        environment = clean_environment(tmp_path, **env)
        done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, timeout=120)
        (line,) = done.stderr.decode().splitlines()
        assert done.returncode == 1
        return line

    return run


def test_without_a_kubeconfig_it_runs_the_demo_and_keeps_sessions_across_a_restart():
    with Server() as server, httpx.Client(base_url=server.url, trust_env=False) as browser:
        assert all(cluster["demo"] for cluster in server.wait_synced())
        with server.watch() as watch:
            assert watch.receive()["type"] == "snapshot"
            watch.until(lambda slots: any(slot["state"] == "held" for slot in slots))
            assert browser.get(server.sign_in_link).status_code == 302
            assert (server.stop(), server.log) == (0, "")
        key = server.data_dir / "demo" / "secret-key"
        assert stat.S_IMODE(key.stat().st_mode) == 0o600

        server.start()

        assert browser.get("/api/v1/clusters/").status_code == 200


def test_name_that_now_leads_to_another_cluster(control_plane, refusal, tmp_path):
    with Server(kubeconfig=control_plane.kubeconfig, data_dir=tmp_path / "data") as server:
        server.wait_synced()
    with closing(sqlite3.connect(tmp_path / "data" / "slotboard.sqlite3")) as database, database:
        database.execute("UPDATE devices_cluster SET uid = 'of-the-former-cluster'")

    assert "test now leads to another cluster" in refusal("--kubeconfig", control_plane.kubeconfig)


def test_unknown_context(control_plane, refusal):
    assert "staging" in refusal("--kubeconfig", control_plane.kubeconfig, "--context", "staging")


def test_missing_kubeconfig_is_not_the_demo(refusal, tmp_path):
    assert "nowhere" in refusal("--kubeconfig", tmp_path / "nowhere")


def test_busy_port(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"Cannot listen on {address}: Address already in use" in refusal("--bind", address)


def test_unwritable_folder(refusal, tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot write to the data folder" in refusal("--data-dir", tmp_path / "file" / "data")


def test_short_token(refusal):
    assert "32 characters" in refusal(SLOTBOARD_BOOTSTRAP_TOKEN="short")


def test_unreachable_database(refusal):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://slotboard:hunter2@127.0.0.1:{closed.getsockname()[1]}/db"
        line = refusal(SLOTBOARD_DATABASE_URL=url)
    assert "Cannot use the database" in line
    assert "hunter2" not in line


@pytest.mark.parametrize("name", ["SLOTBOARD_DATABASE_URL", "SLOTBOARD_REDIS_URL"])
def test_malformed_url(refusal, name):
    line = refusal(**{name: "slotboard:hunter2@nowhere"})
    assert name in line
    assert "hunter2" not in line
