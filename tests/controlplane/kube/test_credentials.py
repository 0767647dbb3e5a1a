import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from controlplane import kube
from tests.support.certificates import Certificate
from tests.support.stand_in import NODES, StandIn, status


def plugin(folder, *issued, code=""):
    """A user whose exec plugin prints each of `issued` in turn, and fails after the last."""
    (folder / "issued").write_text(json.dumps(issued))
    script = f"""
import json, os, pathlib, sys
{code}
file = pathlib.Path(sys.argv[1])
first, *rest = json.loads(file.read_text())
file.write_text(json.dumps(rest))
print(json.dumps({{"kind": "ExecCredential", "status": first}}))
"""
    config = {"command": sys.executable, "args": ["-Sc", script, str(folder / "issued")]}
    return {"exec": config | {"apiVersion": "client.authentication.k8s.io/v1"}}


def tokens_seen(remote):
    return [request.headers["Authorization"].split()[1] for request in remote.requests]


def test_a_rotated_token_file_is_used_at_once(remote, tmp_path):
    (tmp_path / "token").write_text("old\n")
    with kube.connect(remote.kubeconfig(tmp_path, {"tokenFile": "token"})) as client:
        client.get(NODES)
        (tmp_path / "token").write_text("new\r\n")
        client.get(NODES)
    assert tokens_seen(remote) == ["old", "new"]


def test_a_plugin_runs_again_only_when_its_token_expires_or_is_refused(remote, tmp_path):
    expired = {"token": "a", "expirationTimestamp": "2001-01-01T00:00:00Z"}
    user = plugin(tmp_path, expired, {"token": "b"}, {"token": "c"})
    with kube.connect(remote.kubeconfig(tmp_path, user)) as client:
        for _ in range(3):
            client.get(NODES)
        remote.script(NODES, status(401))
        client.get(NODES)
    assert tokens_seen(remote) == ["a", "b", "b", "b", "c"]


def test_threads_and_clients_share_one_run(remote, tmp_path):
    file = remote.kubeconfig(tmp_path, plugin(tmp_path, {"token": "only"}))

    def ask(_):
        with kube.connect(file) as client:
            client.get(NODES)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, range(4)))
    assert tokens_seen(remote) == ["only"] * 4


def test_a_failing_plugin_is_quoted_without_tokens_and_nothing_is_sent(remote, tmp_path):
    user = plugin(tmp_path, code="sys.exit('please sign in; had ' + 'x' * 40)")
    with (
        kube.connect(remote.kubeconfig(tmp_path, user)) as client,
        pytest.raises(kube.KubeconfigError, match=r"exited with 1. please sign in; had \*\*\*$"),
    ):
        client.get(NODES)
    assert not remote.requests


def test_a_missing_plugin_gives_its_install_hint(remote, tmp_path):
    user = {"exec": {"command": "./absent", "apiVersion": "v1", "installHint": "Get it from IT."}}
    with (
        kube.connect(remote.kubeconfig(tmp_path, user)) as client,
        pytest.raises(kube.KubeconfigError, match=r"cannot be run.*Get it from IT"),
    ):
        client.get(NODES)


def test_a_plugins_renewed_certificate_replaces_the_old_connections(tmp_path):
    server, old, new = map(Certificate, ("api.test", "old", "new"))
    issued = [
        {"clientCertificateData": each.pem.decode(), "clientKeyData": each.key.decode()}
        for each in (old, new)
    ]
    cluster = server.as_authority() | {"tls-server-name": "api.test"}
    with StandIn(server.server_context(tmp_path, old, new)) as remote:
        remote.script(NODES, status(401))
        with kube.connect(
            remote.kubeconfig(tmp_path, plugin(tmp_path, *issued), **cluster)
        ) as client:
            client.get(NODES)
    assert [request.certificate["subject"][0][0][1] for request in remote.requests] == [
        "old",
        "new",
    ]


def test_impersonation_is_sent(remote, tmp_path):
    user = {"token": "t", "as": "auditor", "as-groups": ["a", "b"]}
    with kube.connect(remote.kubeconfig(tmp_path, user)) as client:
        client.get(NODES)
    headers = remote.requests[0].headers
    assert headers["Impersonate-User"] == "auditor"
    assert headers.get_all("Impersonate-Group") == ["a", "b"]
