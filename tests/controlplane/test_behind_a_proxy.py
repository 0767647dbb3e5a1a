"""`slotboard serve` and its commands, with the settings of a public installation."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest
from websockets.sync.client import connect

from tests.support import ROOT
from tests.support.slotboard import Server, clean_environment

pytestmark = pytest.mark.slow

PUBLIC = "https://slots.example.com"
SETTINGS = {"SLOTBOARD_PUBLIC_URL": PUBLIC, "SLOTBOARD_TRUSTED_PROXIES": "10.1.0.0/16"}
PROXIED = {"Host": "slots.example.com", "X-Forwarded-Proto": "https"}


@pytest.fixture(scope="module")
def server():
    with Server("--no-demo", env=SETTINGS) as server:
        yield server


def get(server, path, headers):
    return httpx.get(server.url + path, headers=headers, trust_env=False, timeout=60)


def run(home, *arguments, **settings):
    environment = clean_environment(home, **SETTINGS | settings)
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_djangos_deployment_check_notes_only_that_we_ask_for_no_hsts_preload(tmp_path):
    checked = run(tmp_path, "manage.py", "check", "--deploy")
    assert (checked.stdout, re.findall(r"\((\w+\.\w+)\)", checked.stderr)) == (
        "",
        ["security.W021"],
    )
    assert checked.stderr.endswith("System check identified 1 issue (0 silenced).\n")


def test_pages_need_https_but_callers_in_the_cluster_do_not(server):
    assert get(server, "/nodes/", {}).headers["Location"] == f"{PUBLIC}/nodes/"
    assert server.api.get("clusters/").status_code == get(server, "/readyz", {}).status_code == 200
    assert get(server, "/sign-in/", PROXIED | {"Host": "example.org"}).status_code == 400


def test_the_commands_link_gives_a_secure_session_and_socket(server, tmp_path):
    arguments = ("sign-in-link", "rescuer", "--administrator", "--data-dir", server.data_dir)
    link = run(tmp_path, "-m", "controlplane", *arguments).stdout.strip()
    hops = {"X-Forwarded-For": "192.0.2.66, 198.51.100.7, 10.1.2.3"}

    response = get(server, link.removeprefix(PUBLIC), PROXIED | hops)

    assert "max-age" in response.headers["Strict-Transport-Security"]
    (cookie,) = (c for c in response.headers.get_list("Set-Cookie") if "slotboard_session" in c)
    assert {"HttpOnly", "Secure", "SameSite=Lax"} <= set(cookie.split("; "))
    session = {"Cookie": cookie.partition(";")[0]}
    address = f"ws://127.0.0.1:{server.port}/live/users/"
    with connect(address, origin=PUBLIC, additional_headers=session, proxy=None) as socket:
        assert "rescuer" in socket.recv(60)
    with closing(sqlite3.connect(server.data_dir / "slotboard.sqlite3")) as database:
        stored = "".join(database.iterdump())
    assert "198.51.100.7" in stored  # the nearest address that is not a trusted proxy
    assert session["Cookie"].partition("=")[2] not in stored
    assert link.split("/")[-2] not in server.log
    assert "/sign-in/" not in server.stdout


@pytest.mark.parametrize(
    ("user", "settings", "words"),
    [
        ("nobody", {}, "no user nobody"),
        ("admin", {"SLOTBOARD_PUBLIC_URL": "slots.example.com"}, "must be like https://host"),
        ("admin", {"SLOTBOARD_OIDC_ISSUER": "https://id.example.com"}, "Set both"),
    ],
)
def test_mistakes_give_one_line(server, tmp_path, user, settings, words):
    arguments = ("-m", "controlplane", "sign-in-link", user, "--data-dir", server.data_dir)
    failed = run(tmp_path, *arguments, **settings)
    assert failed.returncode == 1
    assert re.fullmatch(f"slotboard: .*{words}.*\n", failed.stderr)
