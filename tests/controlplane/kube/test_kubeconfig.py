import json
import os
import subprocess

import pytest
import yaml

from controlplane import kube
from controlplane.kube.kubeconfig import resolve
from tests.support.processes import program
from tests.support.stand_in import kubeconfig

URL = "https://127.0.0.1:6443"
SOUND = yaml.safe_dump(kubeconfig(URL, {"token": "s3cret"}))


def write(path, config):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(config))
    return path


@pytest.mark.slow
def test_merges_files_as_kubectl_does(tmp_path, monkeypatch):
    only_context = {"contexts": [{"name": "b", "context": {"cluster": "a", "user": "b"}}]}
    (tmp_path / "empty").touch()
    files = [
        tmp_path / "missing",
        tmp_path / "empty",
        write(tmp_path / "first", only_context | {"current-context": "b"}),
        write(tmp_path / "second", kubeconfig("https://127.0.0.1:1", {"token": "a"}, "a")),
        write(tmp_path / "third", kubeconfig("https://127.0.0.1:2", {"token": "b"}, "b")),
        write(tmp_path / "fourth", kubeconfig("https://127.0.0.1:3", {"token": "c"}, "a")),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    view = [program("kubectl"), "config", "view", "--minify", "--raw", "-o", "json"]
    kubectl = json.loads(subprocess.check_output(view))

    server, user, *_ = resolve(None, None)

    assert server.server == kubectl["clusters"][0]["cluster"]["server"] == "https://127.0.0.1:1"
    assert user.token == kubectl["users"][0]["user"]["token"] == "b"
    assert kube.contexts() == (("b", "a"), "b")


def test_falls_back_on_the_home_folder_and_then_on_nothing(tmp_path):
    assert kube.contexts() is None
    write(tmp_path / ".kube" / "config", kubeconfig(URL))
    assert kube.contexts().current == "site"


def test_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    token = write(tmp_path / "token", "t")
    monkeypatch.setattr("controlplane.kube.kubeconfig.SERVICE_ACCOUNT", token.parent)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")

    server, user, *_ = resolve(None, kube.contexts().current)

    assert (server.server, user.token_file) == ("https://[::1]:443", str(token))


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    file = write(tmp_path / "sub" / "config", kubeconfig(URL, {"tokenFile": "token"}))
    assert resolve(file, None).user.token_file == str(tmp_path / "sub" / "token")


@pytest.mark.parametrize(
    "content",
    [
        SOUND.replace("\n", "\r\n").encode("utf-8-sig"),
        SOUND.encode("utf-16"),
        f"---\n{SOUND}preferences: null\n---\n".encode(),
        json.dumps(yaml.safe_load(SOUND), indent="\t").encode(),
    ],
    ids=["notepad", "powershell", "separators", "json-with-tabs"],
)
def test_reads_files_as_people_save_them(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    assert resolve(tmp_path / "config", None).user.token == "s3cret"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (SOUND.replace("s3cret", "s3cret: [x"), r"not valid YAML \(line \d+\)"),
        ("[" * 5000, "not valid YAML"),
        ("a: &a [*a]", "with aliases written out"),
        ("just words", "is not a kubeconfig"),
        ("kind: Pod", "its kind is Pod"),
        ("", "has no contexts"),
        (f"{SOUND}---\n{SOUND}", "several YAML documents"),
        (SOUND.replace("current-context: site", ""), "no current context. Choose one of: site"),
        (SOUND.replace("user: site", "user: other"), 'has no user "other"'),
        (SOUND.replace("s3cret", "[s3cret]"), 'malformed user "site"'),
        (SOUND.replace("s3cret", '"s3cret\\nmore"'), "spans lines"),
        (SOUND.replace(URL, "ftp://127.0.0.1"), "not a URL"),
        (SOUND.replace("token: s3cret", "tokenFile: gone"), "Cannot read the token file"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_wrong_file_gives_one_line_without_secrets(tmp_path, content, complaint):
    (tmp_path / "config").write_text(content)
    with pytest.raises(kube.KubeconfigError, match=complaint) as caught:
        kube.connect(tmp_path / "config")
    assert "s3cret" not in str(caught.value)
    assert "\n" not in str(caught.value)
