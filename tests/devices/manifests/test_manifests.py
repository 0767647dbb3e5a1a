import json

import pytest
import yaml

from devices.errors import Ambiguous, Invalid
from devices.text.documents import MAX_BYTES, load_documents
from tests.support.cases import read_manifest

CLEAN = """\
apiVersion: v1
kind: Pod
metadata: {name: trainer}
spec:
  containers:
    - name: app
      image: trainer
      env: [{name: PASSWORD, value: hunter2}]
      resources:
        limits:
          cpu: 500m
          memory: 1Gi
          example.com/gpu: "2"
"""
POD = yaml.safe_load(CLEAN)
REQUESTS = {"cpu": 500, "memory": 1 << 30, "example.com/gpu": 2}
SERVICE = "kind: Service\nmetadata: {name: web}\n"
READ_BACK = POD | {
    "metadata": {"name": "trainer", "creationTimestamp": None, "annotations": {"a": CLEAN}},
    "spec": POD["spec"] | {"nodeName": "elsewhere", "affinity": None},
    "status": {"phase": "Running"},
}


@pytest.mark.parametrize(
    "source",
    [
        CLEAN,
        POD,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# Source: chart\n---\n{SERVICE}---\n{CLEAN}...\n",
        json.dumps(POD, indent="\t"),
        json.dumps({"kind": "Service"}) + json.dumps(POD),
        yaml.safe_dump({"kind": "List", "items": [READ_BACK]}),
        {"kind": "PodList", "items": [{"metadata": POD["metadata"], "spec": POD["spec"]}]},
        CLEAN.replace("500m", "0.5").replace('"2"', "2").replace("1Gi", "1073741824"),
        CLEAN.replace("500m", ".5").replace('"2"', "2000m").replace("1Gi", "1.073741824e+9"),
    ],
)
def test_every_spelling_gives_the_same_pod_and_no_secret(source):
    pod = read_manifest(source).pod
    assert (pod.metadata.name, pod.spec.node_name, pod.spec.requests()) == ("trainer", "", REQUESTS)
    assert "hunter2" not in repr(pod)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"])
def test_anything_with_a_pod_template_will_do(kind):
    spec = {"parallelism" if "Job" in kind else "replicas": 3, "template": {"spec": POD["spec"]}}
    if kind == "CronJob":
        spec = {"jobTemplate": {"spec": spec}}
    manifest = read_manifest({"kind": kind, "metadata": {"name": "x"}, "spec": spec})
    assert (manifest.title, manifest.replicas) == (f"{kind}/x", 1 if kind == "DaemonSet" else 3)
    assert manifest.pod.spec.requests() == REQUESTS


def test_the_api_servers_defaults_are_applied():
    container = POD["spec"]["containers"][0] | {"ports": [{"containerPort": 80}]}
    limits = {"cpu": 4, "memory": "2Gi"}
    spec = {"containers": [container], "hostNetwork": True, "resources": {"limits": limits}}

    pod = read_manifest(POD | {"spec": spec}).pod

    assert pod.spec.requests() == REQUESTS
    assert pod.spec.containers[0].ports[0].host_port == 80
    assert "node.kubernetes.io/not-ready" in [each.key for each in pod.spec.tolerations]


def test_of_several_workloads_one_must_be_named():
    both = f"{CLEAN}---\n{CLEAN.replace('name: trainer', 'name: other')}"
    with pytest.raises(Ambiguous, match="Pod/trainer, Pod/other"):
        read_manifest(both)
    assert read_manifest(both, "pod/other").name == "other"


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)
LIMITS = r"Pod trainer: spec\.containers\[0\]\.resources\.limits"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (CLEAN.replace("500m", "{{ .Values.cpu }}"), "Line 11 .* unrendered template"),
        ("{{- if .Values.enabled }}\n" + CLEAN, "Line 1 .* unrendered template"),
        (CLEAN.replace("500m", '"{{ .Values.cpu }}"'), LIMITS + r"\.cpu .* unrendered"),
        (CLEAN.replace("image: trainer", 'image: "{{ .Values.image }}"'), "image.* unrendered"),
        (CLEAN.replace("1Gi", "1GB"), LIMITS + r"\.memory: '1GB' is not a quantity"),
        (CLEAN.replace("500m", "-1"), LIMITS + r"\.cpu: -1 is negative"),
        (CLEAN.replace("500m", "1e99"), "too large"),
        (CLEAN.replace("500m", ".inf"), "not a quantity"),
        (CLEAN.replace("500m", "[1]"), "Expected `str`"),
        (CLEAN.replace('"2"', "0.5"), LIMITS + r"\.example\.com/gpu: devices come whole"),
        (CLEAN.replace("limits", "requests"), "needs a limit equal to its request"),
        (CLEAN.replace("limits", "limit"), r"resources\.limit: unknown field"),
        (CLEAN.replace("example.com/gpu", "gpu"), "not a resource name"),
        (CLEAN + "        requests: {cpu: 1}\n", "above the limit"),
        (CLEAN + CLEAN, "Line 14: 'apiVersion' appears twice"),
        (CLEAN.replace("  containers", "\tcontainers"), "Line 5 is indented with a tab"),
        (f"```yaml\n{CLEAN}```", "Line 1 is a Markdown fence"),
        (CLEAN.replace("apiVersion: ", "apiVersion:\xa0"), "Line 1 has a no-break space"),
        (CLEAN.replace(' "2"', ""), "gpu: '' is not a quantity"),
        (CLEAN + "\0", "Line 14"),
        (CLEAN + "x: !!python/name:os.getcwd\n", "Line 14"),
        (CLEAN + "x: !!int many\n", "does not fit"),
        (b"\xff\xfe\xfd", "not UTF-8"),
        ('{"kind": "Pod", "spec": {"containers": [{"name": "\\ud800"}]}}', "Unicode"),
        ("kind: Pod\nspec: {containers: []}", "at least one container"),
        ("kind: Deployment\nspec: 3", r"spec\.template\.spec is missing"),
        (SERVICE, "only Service"),
        ("", "no Pod"),
        (7, "no Pod"),
        (BOMB, "limit of 250,000 values"),
        ("a: &a [*a]", "limit of 250,000 values"),
        ("[" * 100_000, "limit of 100 levels"),
        ("#" * (MAX_BYTES + 1), "limit of 4 MiB"),
    ],
    ids=lambda value: str(value)[-30:].replace("\0", ""),
)
def test_bad_input_is_refused_by_line_or_field(source, message):
    with pytest.raises(Invalid, match=message):
        read_manifest(source)


def test_yaml_becomes_only_what_json_can_hold():
    text = "base: &b {x: 1}\nmore: {<<: *b, 80: 2026-01-01, at: 12:30, on: yes}"
    assert load_documents(text) == [
        {"base": {"x": 1}, "more": {"x": 1, "80": "2026-01-01", "at": "12:30", "on": True}}
    ]
