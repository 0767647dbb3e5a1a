"""Two servers of claims, Placement and Slotboard, and clients that press on them."""

import http.client
import json
import os
import secrets
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support import ROOT
from tests.support.processes import Process, free_port
from tests.support.slotboard import clean_environment

PLACEMENT = ROOT / os.environ.get("SLOTBOARD_PLACEMENT_DIR", ".tools/placement") / "bin"
WORKERS = ["--workers", "2", "--threads", "4", "--keep-alive", "60"]
PLENTY = 1_000_000


class Claims:
    """A server on a port. Subclasses say how to add an owner of devices, and to claim one."""

    def __init__(self, port, headers):
        self._port, self._headers = port, headers | {"Content-Type": "application/json"}

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)

    def send(self, connection, method, path, body=None):
        connection.request(method, path, body and json.dumps(body).encode(), self._headers)
        response = connection.getresponse()
        return response.status, response.read()

    def call(self, method, path, body=None):
        with closing(self.connect()) as connection:
            status, content = self.send(connection, method, path, body)
        assert status < 300, content
        return json.loads(content)

    def per_second(self, clients, owners, seconds):
        """Claims granted to these many clients, spread over these many new owners."""
        names = [self.add_owner() for _ in range(owners)]
        began = time.monotonic()

        def press(number):
            granted = 0
            with closing(self.connect()) as connection:
                while time.monotonic() - began < seconds:
                    granted += self.claim(connection, names[number % owners])
            return granted

        with ThreadPoolExecutor(clients) as pool:
            return sum(pool.map(press, range(clients))) / (time.monotonic() - began)


class Placement(Claims):
    def __init__(self, port):
        super().__init__(port, {"X-Auth-Token": "admin", "OpenStack-API-Version": "placement 1.39"})

    def add_owner(self):
        provider = self.call("POST", "/resource_providers", {"name": secrets.token_hex(8)})["uuid"]
        stock = {"resource_provider_generation": 0, "inventories": {"PGPU": {"total": PLENTY}}}
        self.call("PUT", f"/resource_providers/{provider}/inventories", stock)
        return provider

    def claim(self, connection, provider):
        body = {
            "allocations": {provider: {"resources": {"PGPU": 1}}},
            "project_id": provider,
            "user_id": "bench",
            "consumer_type": "POD",
            "consumer_generation": None,
        }
        status, content = self.send(connection, "PUT", f"/allocations/{uuid.uuid4()}", body)
        assert status in (204, 409), content  # It gives up on a provider after ten lost races.
        return status == 204


class Slotboard(Claims):
    def __init__(self, port, token):
        super().__init__(port, {"Authorization": f"Bearer {token}"})

    def as_a_user(self):
        """The bootstrap token is checked without the database, which would flatter us."""
        name = secrets.token_hex(8)
        self.call("POST", "/api/v1/users/", {"name": name})
        self.call("POST", "/api/v1/grants/", {"user": name, "role": "administrator"})
        token = self.call("POST", "/api/v1/tokens/", {"user": name, "name": "bench"})
        return Slotboard(self._port, token["secret"])

    def add_owner(self):
        team = {"name": secrets.token_hex(8), "limits": {"example.com/gpu": PLENTY}}
        return self.call("POST", "/api/v1/teams/", team)["name"]

    def claim(self, connection, team):
        body = {"team": team, "key": secrets.token_hex(8), "resources": {"example.com/gpu": 1}}
        status, content = self.send(connection, "POST", "/api/v1/reservations/", body)
        assert status == 201, content
        return True


@contextmanager
def placement(database_url, folder):
    assert PLACEMENT.exists(), f"{PLACEMENT} is missing; `make bench` installs Placement"
    url = database_url.replace("postgresql:", "postgresql+psycopg2:")
    settings = folder / "placement.conf"
    settings.write_text(
        f"[api]\nauth_strategy = noauth2\n[placement_database]\nconnection = {url}\n"
    )
    manage = [PLACEMENT / "placement-manage", "--config-file", settings, "db", "sync"]
    subprocess.run(manage, check=True, capture_output=True)
    environment = clean_environment(folder, OS_PLACEMENT_CONFIG_DIR=folder)
    with _gunicorn(PLACEMENT / "python", "placement.wsgi.api:application", environment) as port:
        yield Placement(port)


@contextmanager
def slotboard(database_url, folder):
    token = secrets.token_hex(24)
    environment = clean_environment(
        folder,
        DJANGO_SETTINGS_MODULE="controlplane.settings",
        SLOTBOARD_DATA_DIR=folder,
        SLOTBOARD_DATABASE_URL=database_url,
        SLOTBOARD_BOOTSTRAP_TOKEN=token,
    )
    migrate = [sys.executable, "manage.py", "migrate", "--verbosity=0"]
    subprocess.run(migrate, check=True, cwd=ROOT, env=environment)
    with _gunicorn(sys.executable, "django.core.wsgi:get_wsgi_application()", environment) as port:
        yield Slotboard(port, token).as_a_user()


@contextmanager
def _gunicorn(python, application, environment):
    port = free_port()
    command = [python, "-m", "gunicorn", *WORKERS, "--bind", f"127.0.0.1:{port}", application]
    log = Path(environment["HOME"]) / f"gunicorn-{port}.log"
    process = Process("gunicorn", command, log, env=environment)

    def answers():
        with closing(Claims(port, {}).connect()) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status

    try:
        process.wait_for(application, answers, retry_on=[OSError])
        yield port
    finally:
        process.stop()
