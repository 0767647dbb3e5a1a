"""Editing Akri Configurations on a real API server, by API and by form."""

import re
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup

from devices.models import AuditEntry, Cluster, Role
from tests.support import akri
from tests.support.bindings import body, connect, workload
from tests.support.fleet import configuration, instance

DETAILS = "url: http://ann:first@10.0.0.7/onvif\ndiscoveryTimeoutSeconds: 1\n"
RULES = 'udevRules:\n- KERNEL=="video[0-9]*"\n'
SECRETS = ("first", "second", "third", "fourth")


@pytest.fixture(scope="module")
def cluster(control_plane):
    control_plane.apply(akri.crds())
    return control_plane


class Existing:
    """A Configuration with secrets and a broker, in the cluster and as sync would store it."""

    def __init__(self, api, fleet, cluster):
        self.fleet, self.cluster, self.namespace = fleet, cluster, cluster.namespace()
        broker = {"containers": [{"name": "b", "env": [{"name": "KEY", "value": "fourth"}]}]}
        self.manifest = configuration(
            "dock",
            capacity=3,
            handler="onvif",
            details=DETAILS,
            brokerProperties={"PASSWORD": "second", "FPS": "30", "BANNER": " two\nlines"},
            brokerSpec={"brokerPodSpec": broker},
        )
        self.manifest["metadata"] = {"name": "dock", "namespace": self.namespace}
        credentials = [{"name": "password_a", "value": "third"}]
        self.manifest["spec"]["discoveryHandler"]["discoveryProperties"] = credentials
        fleet.put(cluster.create(self.manifest))
        usage = {"dock-abc123-2": "gate-a"}
        fleet.put(instance("dock-abc123", ["gate-a"], usage, capacity=3, namespace=self.namespace))
        (self.shown,) = api.results("configurations/", name="dock")
        self.url = f"configurations/{self.shown['id']}/"

    def spec(self):
        return self.cluster.get(self.manifest)["spec"]


@pytest.fixture
def dock(api, robot, cluster):
    connect(robot, cluster)
    existing = Existing(api, robot, cluster)
    yield existing
    cluster.delete(cluster.collection(existing.manifest))


def test_an_edit_keeps_unknown_fields_and_secrets_and_shows_none(api, dock):
    expected = dock.spec()
    details = dock.shown["discovery_details"].replace("Seconds: 1", "Seconds: 5")
    edit = dock.shown | {"discovery_details": details, "capacity": 4}

    response = api.patch(dock.url, edit, headers={"If-Match": api.get(dock.url)["ETag"]})

    expected["capacity"] = 4
    expected["discoveryHandler"]["discoveryDetails"] = DETAILS.replace("Seconds: 1", "Seconds: 5")
    assert (response.json()["capacity"], response.json()["id"]) == (4, dock.shown["id"])
    assert dock.spec() == expected
    assert AuditEntry.objects.get().action == "configuration.update"
    shown = f"{dock.shown} {response.content} {list(AuditEntry.objects.values())}"
    assert not any(secret in shown for secret in SECRETS)


def test_a_dry_run_warns_of_what_happens_to_instances_and_changes_nothing(api, dock):
    before = dock.spec()
    dock.cluster.create(workload(namespace=dock.namespace, replicas=0))
    api.post("bindings/", body({"eye": {"device": "dock-abc123"}}, namespace=dock.namespace))

    shrunk = api.patch(f"{dock.url}?dry_run=true", {"capacity": 2}).json()
    deleted = api.delete(f"{dock.url}?dry_run=true").json()

    assert "-capacity: 3\n+capacity: 2" in shrunk["difference"]
    assert "Slot 2 of an Instance is in use" in shrunk["warnings"][-1]
    assert "1 Instance" in deleted["warnings"][0]
    assert deleted["impact"]["bindings"] == [f"{dock.namespace}/drive"]
    assert dock.spec() == before
    dock.fleet.put(instance("dock-abc123", ["gate-a"], old=True, namespace=dock.namespace))
    (warning,) = api.patch(f"{dock.url}?dry_run=true", {"capacity": 2}).json()["warnings"]
    assert "recreates" in warning


def test_only_a_change_of_content_is_a_concurrent_edit(api, dock):
    based_on = {"If-Match": dock.shown["version"]}
    dock.cluster.patch(dock.manifest, {"metadata": {"labels": {"seen": "yes"}}})
    assert api.patch(dock.url, {"capacity": 5}, headers=based_on).status_code == 200

    late = api.patch(dock.url, {"capacity": 6}, headers=based_on)

    assert late.status_code == 412
    assert "-capacity: 5\n+capacity: 6" in late.json()["difference"]
    assert api.delete(dock.url, headers=based_on).status_code == 412
    assert dock.spec()["capacity"] == 5


def test_one_is_created_and_deleted(api, dock):
    new = {"cluster": "lab", "namespace": dock.namespace, "name": "usb", "handler": "udev"}
    new |= {"discovery_details": RULES}
    path = f"{dock.cluster.collection(dock.manifest)}/usb"
    assert api.post("configurations/?dry_run=true", new).status_code == 200
    assert not dock.cluster.exists(path)

    created = api.post("configurations/", new)

    assert created.status_code == 201
    assert api.post("configurations/", new).json()["code"] == "exists"
    assert api.post("configurations/", new | {"namespace": "absent"}).status_code == 409
    dock.fleet.put(dock.cluster.get(path))
    url = f"configurations/{created.json()['id']}/"
    assert api.get(url).json() == created.json()
    assert api.delete(url).status_code == 204
    assert not dock.cluster.exists(path)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"capacity": 0}, "capacity: Give a number"),
        ({"handler": "udev"}, "udev needs `udevRules`"),
        ({"discovery_details": "a: [b"}, "discovery_details: Line"),
        ({"discovery_details": "scopes: [a]"}, "`scopes` needs an `action`"),
        ({"discovery_details": "url: http://[redacted]@elsewhere/"}, "Type the secret"),
        ({"broker_properties": {"OTHER": "[redacted]"}}, "Type its secret"),
        ({"discovery_properties": [{"name": "b", "value": "[redacted]"}]}, "no such secret"),
        ({"discovery_properties": [{"name": None}]}, "not a name"),
        ({"discovery_properties": [{"name": "b", "vaule": "x"}]}, "Akri does not know"),
        ({"discovery_properties": [{"name": "b"}]}, "Give b a `value`"),
        ({"discovery_properties": [{"name": "b", "valueFrom": {"secretRef": {}}}]}, "secretKeyRef"),
        ({"discovery_details": "a: 1\n---\nb: 2"}, "one YAML mapping"),
        ({"discovery_properties": [{"name": "b", "valueFrom": {"secretKeyRef": {}}}]}, "refused"),
    ],
)
def test_a_bad_edit_is_refused(api, dock, edit, words):
    response = api.patch(dock.url, edit)

    assert (response.status_code, words in response.json()["detail"]) == (400, True), (
        response.json()
    )


def test_a_udev_rule_with_an_assignment_is_refused_and_the_advice_works(api, dock):
    text = (Path(__file__).parents[2] / "data/faults/udev-rule-with-action.yaml").read_text()

    refused = api.post("configurations/?dry_run=true", yaml.safe_load(text))
    mended = yaml.safe_load(text.replace(', MODE="0660"', ""))

    assert refused.status_code == 400
    assert "Remove MODE" in refused.json()["fields"]["discovery_details"][0]
    assert api.post("configurations/?dry_run=true", mended).status_code == 200


def test_only_administrators_edit_and_only_where_writes_are_on(api, api_as, dock):
    new = {"cluster": "lab", "namespace": dock.namespace, "name": "usb", "handler": "mine"}
    for client in api_as(Role.OPERATOR), api_as(Role.ADMINISTRATOR, dock.fleet.cluster, "akri"):
        assert client.patch(dock.url, {"capacity": 1}).status_code == 403
        assert client.post("configurations/", new).status_code == 403
        assert client.delete(dock.url).status_code == 403
    Cluster.objects.update(allow_writes=False)
    assert api.patch(dock.url, {"capacity": 1}).json()["code"] == "writes_disabled"


def fields_of(response):
    """What a browser would send with the page's last button."""
    form = BeautifulSoup(response.content, "html.parser").select_one("main form.form")
    values = {each["name"]: each.get("value", "") for each in form.select("input, button[name]")}
    texts = {each["name"]: each.text.removeprefix("\n") for each in form.select("textarea")}
    return values | {name: re.sub("\r?\n", "\r\n", text) for name, text in texts.items()}


def test_the_form_saves_only_what_it_has_previewed(api, dock, client):
    client.force_login(api.user)
    before, url = dock.spec(), f"/{dock.url}edit/"

    previewed = client.post(url, fields_of(client.get(url)) | {"capacity": "4"})
    changed_again = client.post(url, fields_of(previewed) | {"capacity": "5"})
    assert (b"+capacity: 5" in changed_again.content, dock.spec()) == (True, before)
    saved = client.post(url, fields_of(changed_again))

    assert (saved.status_code, dock.spec()) == (302, before | {"capacity": 5})
    assert not any(secret.encode() in previewed.content for secret in SECRETS[1:])

    conflict = client.post(url, fields_of(previewed))
    assert b"in the meantime" in conflict.content
    assert fields_of(conflict)["capacity"] == "4"


def test_the_form_keeps_what_only_a_colleague_changed(api, dock, client):
    client.force_login(api.user)
    url = f"/{dock.url}edit/"
    mine = fields_of(client.get(url))
    mine["broker_properties"] += "\r\nMINE=1"
    theirs = dock.shown["broker_properties"] | {"FPS": "60"}
    api.patch(dock.url, {"capacity": 7, "broker_properties": theirs})

    previewed = client.post(url, fields_of(client.post(url, mine)))
    client.post(url, fields_of(previewed))

    properties = dock.spec()["brokerProperties"]
    assert dock.spec()["capacity"] == 7
    assert [properties[name] for name in ("FPS", "MINE", "PASSWORD")] == ["60", "1", "second"]


@pytest.mark.parametrize(
    "typed", ["- name: a\n  vaule: x", "- name: a\n  value: x\n---\n- name: b\n  Value: y"]
)
def test_the_form_refuses_mistyped_credentials(api, dock, client, typed):
    client.force_login(api.user)
    url = f"/{dock.url}edit/"

    refused = client.post(url, fields_of(client.get(url)) | {"discovery_properties": typed})

    assert (refused.status_code, b"Akri does not know" in refused.content) == (400, True)
    assert fields_of(refused)["discovery_properties"].split() == typed.split()


def test_the_form_warns_before_it_deletes(api, dock, client):
    client.force_login(api.user)
    url = f"/{dock.url}delete/"

    warned = client.get(url)
    assert (b"1 slot in use" in warned.content, dock.cluster.exists(dock.manifest)) == (True, True)

    client.post(url, fields_of(warned))
    assert not dock.cluster.exists(dock.manifest)
