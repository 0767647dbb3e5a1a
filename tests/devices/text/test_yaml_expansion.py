"""YAML is limited by its size with aliases written out, wherever it is read."""

import re

import pytest

from controlplane import kube
from controlplane.agent.files import Unreadable
from controlplane.agent.kubelet_config import ConfigFiles, from_files
from devices.errors import Invalid
from devices.models import Job
from devices.text.documents import load_documents
from tests.support import ROOT

LONG = "x" * 100_000
LIMIT = "MiB, with aliases written out"


def repeated(anchored, alias="*a", times=200):
    return f"first: &a {anchored}\nrest: [{', '.join([alias] * times)}]\n"


@pytest.mark.parametrize(
    "text",
    [
        repeated(LONG),
        repeated(f"[{LONG}]"),
        repeated(f"{{? {LONG} : 1}}"),
        repeated(f"{{label: {LONG}}}", "{<<: *a}"),
        "---\n".join([repeated(LONG, times=10)] * 5),
    ],
    ids=["text", "list", "key", "merge", "documents"],
)
def test_aliases_count_as_what_they_repeat(text):
    with pytest.raises(Invalid, match=f"limit of 4 {LIMIT}"):
        load_documents(text)


def test_aliases_within_the_limit_work():
    assert load_documents(repeated(LONG, times=30)) == [{"first": LONG, "rest": [LONG] * 30}]


def test_a_manifest_of_aliased_labels_is_not_stored(api, fleet):
    labels = "".join(f"    label-{number}: *a\n" for number in range(200))
    manifest = (
        f"apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  labels:\n    first: &a {LONG}\n"
        f"{labels}spec:\n  containers: [{{name: app, image: app}}]\n"
    )
    asked = {"kind": "fit", "cluster": fleet.cluster.name, "pod": manifest}
    assert LIMIT in api.post("simulations/", asked).text
    assert not Job.objects.exists()


def test_kubeconfigs_and_kubelets_files_have_the_limit_too(tmp_path):
    (file := tmp_path / "config.yaml").write_text(repeated(LONG))
    with pytest.raises(kube.KubeconfigError, match=LIMIT):
        kube.contexts(file)
    with pytest.raises(Unreadable, match=LIMIT):
        from_files(ConfigFiles(tmp_path))


def test_one_module_parses_yaml():
    packages = ("controlplane", "devices", "frontend", "quotas")
    parsing = re.compile(r"yaml\.(\w*load\w*|parse|compose\w*)\(|from yaml import")
    files = (file for package in packages for file in (ROOT / package).rglob("*.py"))
    assert [file.name for file in files if parsing.search(file.read_text())] == ["documents.py"]
