"""The hooks' port: TLS, client certificates, routing and limits."""

import asyncio
import os
import ssl
import threading
from contextlib import contextmanager

import httpx
import pytest
from django.db import connection

from controlplane.cli import main
from controlplane.hooks import application, webhook
from controlplane.runtime.hooks import Listener
from controlplane.runtime.web import Address
from tests.support.certificates import Certificate
from tests.support.fleet import Fleet, pod
from tests.support.polling import eventually
from tests.support.teams import review_of

REVIEW = review_of(pod("train"))


@pytest.fixture(autouse=True)
def cluster(transactional_db, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 0)
    return Fleet().cluster


@pytest.fixture
def pem(tmp_path):
    """Writes a new certificate for localhost, with its key, under a name."""

    def write(name):
        certificate, file = Certificate("localhost"), tmp_path / name
        file.write_bytes(certificate.pem + certificate.key)
        return file

    return write


@contextmanager
def listening(own, client_ca=None):
    listener = Listener(Address("127.0.0.1", 0), own, own, client_ca)
    thread = threading.Thread(target=listener.run, args=[[listener.listener]])
    thread.start()
    try:
        eventually(lambda: listener.started)
        yield listener
    finally:
        listener.should_exit = True
        thread.join()


def call(listener, authority, path="/hooks/lab/validate", *, shows=None, method="POST", **body):
    trust = ssl.create_default_context(cafile=authority)
    if shows:
        trust.load_cert_chain(shows)
    url = f"https://localhost:{listener.listener.getsockname()[1]}{path}"
    options = body or {"json": REVIEW}
    return httpx.request(method, url, verify=trust, trust_env=False, timeout=60, **options)


def test_it_serves_the_hooks_and_nothing_else(pem):
    own = pem("server")
    with listening(own) as listener:
        assert call(listener, own, "/hooks/lab/validate?timeout=3s").json()["response"]["allowed"]
        for path in ("/", "/healthz", "/api/v1/teams/", "/hooks/moon/validate", "/hooks/lab/%00"):
            assert call(listener, own, path).json()["code"] == "not_found"
        assert call(listener, own, method="GET").status_code == 405
        assert call(listener, own, content=b"{").status_code == 400
        assert call(listener, own, content=b" " * (webhook.MAX_BYTES + 1)).status_code == 413


def test_with_a_client_authority_callers_need_its_certificate(pem):
    own, caller, stranger = pem("server"), pem("caller"), pem("stranger")
    with listening(own, client_ca=caller) as listener:
        assert call(listener, own, shows=caller).status_code == 200
        for shown in (None, stranger):
            with pytest.raises(httpx.TransportError):
                call(listener, own, shows=shown)


def test_a_renewed_certificate_is_taken_up_and_a_broken_one_is_not(pem):
    own, renewed = pem("server"), pem("renewed")
    with listening(own) as listener:
        for later, content in enumerate((renewed.read_bytes(), b"half written")):
            own.write_bytes(content)
            os.utime(own, (later, later))
            listener.renew_certificate()
            assert call(listener, renewed).status_code == 200


@pytest.mark.parametrize(
    ("caller", "certified", "status"),
    [("::1", False, 200), ("192.0.2.1", False, 403), ("192.0.2.1", True, 200)],
)
def test_every_route_needs_loopback_or_a_certificate(monkeypatch, caller, certified, status):
    route = application.Route(lambda cluster, _: cluster.name, 100)
    monkeypatch.setitem(application.ROUTES, "trusted", route)

    async def post(name):
        transport = httpx.ASGITransport(application.Hooks(certified=certified), client=(caller, 1))
        async with httpx.AsyncClient(transport=transport, base_url="https://hooks") as client:
            body = {"json": REVIEW} if name == "validate" else {}
            return (await client.post(f"/hooks/lab/{name}", **body)).status_code

    assert asyncio.run(post("trusted")) == status
    assert asyncio.run(post("validate")) == status


@pytest.mark.parametrize(
    ("flags", "said"),
    [([], "need all of"), (["--hooks-cert", "absent", "--hooks-key", "absent"], "Cannot read")],
)
def test_serve_says_what_the_hooks_lack(flags, said, capsys):
    flags = ["--demo", "--bind", "127.0.0.1:0", "--hooks-bind", "127.0.0.1:0", *flags]

    assert main(["serve", *flags]) != 0
    assert said in capsys.readouterr().err
