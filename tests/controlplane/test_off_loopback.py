"""What changes once other machines can reach the server."""

import shlex
import socket

import httpx
import pytest

from devices.models import Role
from tests.support.slotboard import Server, slotboard

pytestmark = pytest.mark.slow

FAR = {"REMOTE_ADDR": "192.0.2.1"}


class Everywhere(Server):
    def command(self):
        return [*super().command(), "--bind", f":{self.port}"]


@pytest.fixture(scope="module")
def server():
    with Everywhere("--no-demo") as running:
        yield running


def test_it_answers_only_to_its_own_names(server):
    def get(host, at="127.0.0.1"):
        url = f"http://{at}:{server.port}/sign-in/"
        return httpx.get(url, headers={"Host": host}, trust_env=False, timeout=60)

    assert "SLOTBOARD_ALLOWED_HOSTS" in get("other.example").json()["detail"]
    assert get("other.example").status_code == get("127.0.0.2").status_code == 400
    assert get("localhost").status_code == get(socket.gethostname()).status_code == 200
    assert get("127.0.0.2", at="127.0.0.2").status_code == 200


def test_the_log_has_no_link_but_a_command_that_prints_one_for_this_server(server, tmp_path):
    assert "/sign-in/" not in server.stdout + server.log
    _, *arguments = shlex.split(server.stdout.partition("beside the server: ")[2])

    link = slotboard(*arguments, home=tmp_path).stdout.decode().strip()

    assert link.startswith(f"http://localhost:{server.port}/sign-in/")
    assert httpx.get(link, trust_env=False, timeout=60).status_code == 302


def test_metrics_are_open_only_to_this_machine(client, db, settings):
    assert client.get("/metrics").status_code == 200
    for how in (FAR, {"HTTP_X_FORWARDED_FOR": "127.0.0.1"}, {"HTTP_HOST": "other.example"}):
        assert client.get("/metrics", **how).status_code == 401
    assert client.get("/metrics", HTTP_AUTHORIZATION="Bearer ", **FAR).status_code == 401
    settings.PUBLIC_URL = "https://slots.example.com"  # A proxy on this machine may add no header.
    assert client.get("/metrics").status_code == 401


def test_metrics_take_their_own_token_or_one_that_views_everything(client, api_as, fleet, settings):
    settings.METRICS_TOKEN = "for-prometheus"
    assert (
        client.get("/metrics", HTTP_AUTHORIZATION="Bearer for-prometheus", **FAR).status_code == 200
    )
    assert api_as(Role.VIEWER).get("/metrics", **FAR).status_code == 200
    assert api_as(Role.VIEWER, fleet.cluster).get("/metrics", **FAR).status_code == 401


def test_an_ingress_does_not_publish_metrics(api, settings):
    settings.PUBLIC_URL = "https://slots.example.com"
    through = {"HTTP_HOST": "slots.example.com", "HTTP_X_FORWARDED_PROTO": "https"}
    assert api.get("/metrics", **through, **FAR).status_code == 404
    assert api.get("/metrics", HTTP_HOST="10.42.0.7:8000", **FAR).status_code == 200
