"""What the chart renders. It must agree with `slotboard manifests`."""

import base64
import json
import tomllib

import pytest
import yaml

from controlplane.manifests.distributions import DISTRIBUTIONS
from controlplane.variables import Variables
from deploy.helm import generate
from tests.support import ROOT
from tests.support.certificates import Certificate
from tests.support.manifests import manifests

from .conftest import CHART, NAMESPACE, by_name

SHARED = {f"SLOTBOARD_{name}": "unused" for name in ("DATABASE_URL", "REDIS_URL", "SECRET_KEY")}
EVERYTHING = {
    "mode": "scaled",
    "secrets": SHARED | {"SLOTBOARD_METRICS_TOKEN": 'a "b"\n'},
    "env": {"SLOTBOARD_HISTORY_DAYS": 1000000},
    "allowWrites": True,
    "configuration": {"files": {"teams.yaml": "kind: Team\nname: a\n"}, "tokenSecret": "token"},
    "imagePullSecrets": [{"name": "registry"}],
    "tolerations": [{"operator": "Exists"}],
    "hooks": {"enabled": True, "clientCASecret": "clients"},
    "ingress": {"enabled": True, "host": "devices.example.com", "tlsSecret": "tls"},
    "networkPolicy": {"enabled": True, "from": [{"namespaceSelector": {}}]},
    "serviceMonitor": {"enabled": True},
}


def test_generated_file_is_current():
    assert generate.FILE.read_text() == generate.text(), "Run `make chart`."


def test_one_version_and_one_list_of_distributions_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    assert f"image: slotboard:{version}\n" in (ROOT / "deploy/compose.yaml").read_text()
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert schema["properties"]["agent"]["properties"]["distribution"]["enum"] == [*DISTRIBUTIONS]


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        *(({"distribution": name}, [f"--distribution={name}"]) for name in DISTRIBUTIONS),
        (
            {
                "image": {"repository": "example.com/agent", "tag": "1"},
                "kubeletDir": "/data/kubelet",
                "kubeletConfig": "/etc/a",
                "kubeletConfigDir": "/etc/b",
                "kubeletCert": "/etc/e",
                "kubeletFlags": ["/etc/c", "/etc/d"],
                "criSocket": "/run/crio/crio.sock",
            },
            [
                *("--image=example.com/agent:1", "--kubelet-dir=/data/kubelet"),
                *("--kubelet-config=/etc/a", "--kubelet-config-dir=/etc/b"),
                *("--kubelet-flags=/etc/c", "--kubelet-flags=/etc/d"),
                "--kubelet-cert=/etc/e",
                "--cri-socket=/run/crio/crio.sock",
            ],
        ),
    ],
)
def test_agent_is_that_of_the_manifests(helm, values, flags):
    rendered, printed = helm.render({"agent": values}), by_name(manifests("agent", *flags))
    kept = rendered["Namespace", "slotboard"]["metadata"].pop("annotations")
    assert kept == {"helm.sh/resource-policy": "keep"}  # in place of the policy that keeps it
    printed = {key: each for key, each in printed.items() if "keeps-namespace" not in key[1]}
    assert {key: rendered.get(key) for key in printed} == printed


@pytest.mark.parametrize("writes", [False, True])
def test_rights_are_those_of_the_manifests(helm, writes):
    rendered = helm.render({"allowWrites": writes})
    printed = by_name(manifests("access", *["--allow-writes"] * writes))
    for kind in ("ClusterRole", "Role"):
        assert rendered[kind, "slotboard"]["rules"] == printed[kind, "slotboard-access"]["rules"]
    verbs = {
        verb for rule in rendered["ClusterRole", "slotboard"]["rules"] for verb in rule["verbs"]
    }
    assert (verbs > {"get", "list", "watch"}) == writes
    assert (("ValidatingAdmissionPolicy", "slotboard") in rendered) == writes


def test_webhook_is_that_of_the_manifests(helm, tmp_path, monkeypatch):
    authority = tmp_path / "ca.pem"
    authority.write_bytes(Certificate("authority").pem)
    hooks = {
        "enabled": True,
        "webhook": {"failClosed": True, "exemptNamespaces": ["ci"]},
        "certificate": {"existingSecret": "own", "authority": authority.read_text()},
    }
    flags = ["--cluster=in-cluster", f"--service={NAMESPACE}/slotboard-hooks", "--exempt=ci"]
    rendered = helm.render({"hooks": hooks})
    key = rendered["Secret", "slotboard-webhook"]["data"]["SLOTBOARD_WEBHOOK_KEY"]
    monkeypatch.setenv("SLOTBOARD_WEBHOOK_KEY", base64.b64decode(key).decode())
    [printed] = manifests("webhook", *flags, "--fail-closed", f"--ca-file={authority}")
    assert printed in rendered.values()
    assert printed not in helm.render({"hooks": hooks}).values()  # Each install has its own key.


def test_prometheus_gets_a_token_and_the_server_knows_its_services_names(helm):
    values = {
        "serviceMonitor": {"enabled": True},
        "env": {"SLOTBOARD_ALLOWED_HOSTS": "own.example"},
    }
    rendered = helm.render(values)
    [endpoint] = rendered["ServiceMonitor", "slotboard"]["spec"]["endpoints"]
    token = endpoint["authorization"]["credentials"]
    assert len(base64.b64decode(rendered["Secret", token["name"]]["data"][token["key"]])) >= 32
    [container] = rendered["Deployment", "slotboard"]["spec"]["template"]["spec"]["containers"]
    assert {"secretRef": {"name": token["name"]}} in container["envFrom"]
    env = {each["name"]: each["value"] for each in container["env"]}
    assert {f"slotboard.{NAMESPACE}.svc", "own.example"} < {
        *env["SLOTBOARD_ALLOWED_HOSTS"].split(",")
    }


def test_cert_manager_supplies_the_authority(helm):
    certificate = {"issuerRef": {"kind": "ClusterIssuer", "name": "internal"}}
    rendered = helm.render({"hooks": {"enabled": True, "certificate": certificate}})
    assert rendered["Certificate", "slotboard-hooks"]["spec"]["secretName"] == "slotboard-hooks"
    assert ("Secret", "slotboard-hooks") not in rendered
    webhook = rendered["ValidatingWebhookConfiguration", "slotboard-quota"]
    assert [*webhook["metadata"]["annotations"].values()] == [f"{NAMESPACE}/slotboard-hooks"]


def test_every_option_is_valid_and_every_server_pod_is_restricted(helm, control_plane):
    namespace = control_plane.namespace()
    strict = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    control_plane.patch(f"/api/v1/namespaces/{namespace}", strict)
    rendered = helm.render(EVERYTHING, namespace=namespace)
    monitor = rendered.pop(("ServiceMonitor", "slotboard"))
    own = [each for each in rendered.values() if each["metadata"].get("namespace") == namespace]

    templates = [each["spec"]["template"] for each in own if each["kind"] in ("Deployment", "Job")]
    assert len(templates) == 6
    for template in templates:
        metadata = {"name": "trial", "namespace": namespace}
        own.append({"apiVersion": "v1", "kind": "Pod", **template, "metadata": metadata})
    for each in own:
        control_plane.create(each, dryRun="All", fieldValidation="Strict")

    for service in (each for each in own if each["kind"] == "Service"):
        [port] = service["spec"]["ports"]
        assert any(
            service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
            and port["targetPort"] in str(template["spec"]["containers"][0].get("ports"))
            for template in templates
        )
    env = {each["name"]: each["value"] for each in templates[0]["spec"]["containers"][0]["env"]}
    assert env["SLOTBOARD_PUBLIC_URL"] == "https://devices.example.com"
    assert env["SLOTBOARD_HISTORY_DAYS"] == "1000000"
    token = monitor["spec"]["endpoints"][0]["authorization"]["credentials"]
    assert base64.b64decode(rendered["Secret", token["name"]]["data"][token["key"]]) == b'a "b"\n'


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"mode": "scaled"}, "needs secrets.SLOTBOARD_DATABASE_URL"),
        ({"mode": "huge"}, "mode"),
        ({"alowWrites": True}, "alowWrites"),
        ({"allowWrites": "false"}, "allowWrites"),
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"agent": {"kubeletDir": "var/lib"}}, "kubeletDir"),
    ],
)
def test_wrong_values_are_named(helm, values, cause):
    with pytest.raises(AssertionError, match=cause):
        helm.render(values)


def test_the_job_applies_the_charts_files(helm, client_cli, api, tmp_path, monkeypatch):
    def release(**files):
        values = {"configuration": {"files": files, "prune": True}}
        rendered = helm.render(values | {"secrets": {"SLOTBOARD_BOOTSTRAP_TOKEN": "t" * 32}})
        (container,) = rendered["Job", "slotboard-apply"]["spec"]["template"]["spec"]["containers"]
        token = container["env"][1]["valueFrom"]["secretKeyRef"]
        secret = rendered["Secret", token["name"]]
        assert token["key"] in secret.get("data", secret.get("stringData"))
        # As a kubelet mounts it: each name is a link into a hidden folder.
        (copies := tmp_path / "".join(files) / "..data").mkdir(parents=True)
        for name, text in rendered["ConfigMap", "slotboard-configuration"]["data"].items():
            (copies / name).write_text(text)
            (copies.parent / name).symlink_to(copies / name)
        monkeypatch.chdir(copies.parent)
        assert client_cli(*container["args"]).code == 0
        return [team["name"] for team in api.results("teams/")]

    assert release(**{"a.yaml": "kind: Team\nname: a # <&>\n"}) == ["a"]
    assert release(**{"b.yaml": "kind: Team\nname: b\n"}) == ["b"]
    with pytest.raises(AssertionError, match="tokenSecret"):
        helm.render({"configuration": {"files": {"a.yaml": ""}}})


def test_workers_get_the_alertmanagers_in_a_form_that_they_accept(helm, monkeypatch):
    urls, authority = ["http://am-0:9093", "https://am-1:9093"], Certificate("am-1").pem.decode()
    rendered = helm.render(EVERYTHING | {"alertmanager": {"urls": urls, "ca": authority}})

    [worker] = rendered["Deployment", "slotboard-worker"]["spec"]["template"]["spec"]["containers"]
    for each in worker["env"]:
        monkeypatch.setenv(each["name"], each["value"])
    assert Variables(()).urls("ALERTMANAGER_URL") == urls
    assert Variables(()).certificates("ALERTMANAGER_CA") == authority.strip()
