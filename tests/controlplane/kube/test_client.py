import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from controlplane import kube
from tests.support.certificates import Certificate
from tests.support.polling import eventually
from tests.support.processes import free_port
from tests.support.stand_in import NODES, StandIn, silence, status, stream

SERVER = Certificate("api.test")
TRUSTING = SERVER.as_authority() | {"tls-server-name": "api.test"}


@pytest.fixture
def client(remote, tmp_path):
    with kube.connect(remote.kubeconfig(tmp_path)) as connected:
        yield connected


@pytest.fixture
def tls_remote(tmp_path):
    with StandIn(SERVER.server_context(tmp_path)) as server:
        yield server


def watched(client, timeout=60):
    with client.watch(NODES, {}, timeout=timeout) as lines:
        return list(lines)


@pytest.mark.parametrize(
    ("code", "error"),
    [(403, kube.Forbidden), (409, kube.Conflict), (410, kube.Gone), (500, kube.KubeError)],
)
def test_a_refusal_carries_the_servers_words(remote, client, code, error):
    remote.script(NODES, status(code, "not\nnow"))
    with pytest.raises(error, match=r"^not now$") as caught:
        client.get(NODES)
    assert caught.value.status == code


def test_a_redirect_is_not_followed(remote, client):
    remote.script(NODES, status(302, Location=f"{remote.url}/elsewhere"))
    with pytest.raises(kube.KubeError, match="302"):
        client.get(NODES)
    assert len(remote.requests) == 1


def test_watch_lines_are_joined_across_chunks(remote, client):
    remote.script(NODES, stream(b'{"a"', b':1}\n\n{"b":2}\r\n{"c"', b":3}"))
    assert watched(client) == [b'{"a":1}', b'{"b":2}', b'{"c":3}']


def test_a_silent_watch_times_out(remote, client):
    remote.script(NODES, silence)
    with pytest.raises(kube.Unreachable, match="did not answer in time"):
        watched(client, timeout=0.2)


def test_closing_wakes_a_watcher(remote, client):
    remote.script(NODES, silence)
    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(watched, client, 120)
        eventually(lambda: remote.requests)
        client.close()
        assert isinstance(watcher.exception(60), kube.Unreachable)


@pytest.mark.parametrize(
    "cluster", [SERVER.as_authority(), TRUSTING | Certificate("api.test").as_authority()]
)
def test_a_certificate_of_another_name_or_authority_is_refused(tls_remote, tmp_path, cluster):
    with (
        kube.connect(tls_remote.kubeconfig(tmp_path, **cluster)) as client,
        pytest.raises(kube.Unreachable, match="not trusted"),
    ):
        client.get(NODES)
    assert not tls_remote.requests


class Tunnel(socketserver.StreamRequestHandler):
    """An HTTP or SOCKS5 proxy that leads to one server, whatever it is asked for."""

    rbufsize = 0

    def handle(self):
        if self.rfile.read(1) == b"\x05":
            self.rfile.read(self.rfile.read(1)[0])
            self.wfile.write(b"\x05\x00")
            self.server.asked = self.connection.recv(512)
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            self.server.asked = b"".join(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(self.server.leads_to) as upstream:
            other = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.mark.parametrize(
    ("proxy", "expected"),
    [("http://me:p%40ss@", b"Basic bWU6cEBzcw=="), ("socks5://", b"localhost")],
)
def test_a_site_is_reached_through_its_proxy(tls_remote, tmp_path, proxy, expected):
    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as tunnel:
        tunnel.leads_to = tls_remote.server_address
        threading.Thread(target=tunnel.handle_request, daemon=True).start()
        route = {
            "server": f"https://localhost:{free_port()}",
            "proxy-url": f"{proxy}127.0.0.1:{tunnel.server_address[1]}",
        }
        with kube.connect(tls_remote.kubeconfig(tmp_path, **TRUSTING, **route)) as client:
            assert client.cluster_uid() == tls_remote.uid
    assert expected in tunnel.asked


def test_a_dead_proxy_is_named_without_its_password(tls_remote, tmp_path):
    route = {"proxy-url": f"http://me:s3cret@127.0.0.1:{free_port()}"}
    with (
        kube.connect(tls_remote.kubeconfig(tmp_path, **TRUSTING, **route)) as client,
        pytest.raises(kube.Unreachable, match="at the proxy") as caught,
    ):
        client.get(NODES)
    assert "s3cret" not in str(caught.value)
