"""Findings, history and the audit log: their pages, their API and their metrics."""

import re
from pathlib import Path

import yaml
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from devices.access import SYSTEM
from devices.core import audit
from devices.findings import services as findings
from devices.findings.rules import FindingKind, Found
from devices.models import Cluster, Finding, Repair, Role
from devices.repairs.services import rounds as reconciler
from tests.support.fleet import instance

from .reading import device_page, read, states, words

SLOT = "cam-3fa2c1-0"
ALERTS = Path(__file__).parents[3] / "deploy" / "prometheus" / "alerts.yaml"


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").content.decode())
    return {family.name: family.samples for family in families}


def test_findings_lead_the_overview_and_the_devices_page(blocked, admin):
    for url in ("/", "/findings/", device_page("cam-3fa2c1")):
        first = read(admin, url).select_one("main tbody tr")
        assert first["data-kind"] == "blocked", url
        assert first.select_one("a")["href"] == f"/findings/{blocked.pk}/"
    assert not read(admin, "/findings/?severity=critical").select("[data-kind]")


def test_a_finding_shows_both_sides_and_the_patch_but_no_button_until_writes_are_on(blocked, admin):
    url = f"/findings/{blocked.pk}/"
    page = read(admin, url)
    assert f'deviceUsage has {SLOT}: ""' in words(page)
    assert "Kubelet on gpu-a No pod holds it." in words(page).replace("gpu-aNo", "gpu-a No")
    assert f'"op": "remove", "path": "/spec/deviceUsage/{SLOT}"' in words(page)
    assert "Writes to lab are off" in words(page)
    assert not page.select("[value=repair]")
    admin.post(url, {"action": "repair"})
    assert not Repair.objects.exists()

    Cluster.objects.update(allow_writes=True)
    assert read(admin, url).select("[value=repair]")
    admin.post(url, {"action": "repair", "reason": "<b>now</b>"})

    assert read(admin, url).select("[data-repair=running]")
    for path in ("/findings/repairs/", "/audit/"):
        assert "<b>now</b>" in words(read(admin, path))


def test_a_kind_without_a_template_still_shows_its_evidence(fleet, admin):
    found = Found(
        scope="x",
        kind=FindingKind.BLOCKED,
        subject="x",
        message="m",
        evidence={"items": 3},
    )
    findings.settle(None, "test", None, [found])

    facts = read(admin, f"/findings/{Finding.objects.get().pk}/").select_one("#live-evidence dl")

    assert [words(each) for each in facts.select("dt, dd")] == ["Items", "3"]


def test_acknowledging_keeps_it_open_and_is_audited(blocked, api_as, client):
    path, operator = f"findings/{blocked.pk}/acknowledge/", api_as(Role.OPERATOR)
    assert api_as(Role.VIEWER).post(path).status_code == 403
    assert operator.post(path, {"note": "x" * 2001}).status_code == 400

    assert operator.post(path, {"note": "Ticket 12"}).json()["note"] == "Ticket 12"

    assert [found["id"] for found in operator.results("findings/", acknowledged="true")] == [
        blocked.pk
    ]
    assert operator.results("audit/")[0]["reason"] == "Ticket 12"
    metrics = samples(client)
    (standing,) = metrics["slotboard_findings"]
    assert standing.labels == {"cluster": "lab", "kind": "blocked", "severity": "warning"}
    assert (standing.value, metrics["slotboard_findings_unacknowledged"][0].value) == (1, 0)
    assert operator.delete(path).json()["acknowledged_at"] is None


def test_a_closed_finding_leaves_the_list_but_keeps_its_page(blocked, busy, api, admin):
    busy.put(instance("cam-3fa2c1", ["gpu-a"], capacity=2))
    reconciler.reconcile_due(busy.cluster.pk)

    assert api.results("findings/") == []
    assert [found["id"] for found in api.results("findings/", state="closed")] == [blocked.pk]
    assert "This finding closed" in words(read(admin, f"/findings/{blocked.pk}/"))


def test_a_fault_colours_the_slot_grid(busy, admin):
    busy.put(instance("cam-3fa2c1", ["gpu-a"], {SLOT: "C:a"}, capacity=2))
    reconciler.reconcile_due(busy.cluster.pk)

    assert states(read(admin, "/devices/"), "data-slot")[SLOT] == "conflict"


def test_the_timeline_marks_gaps_and_hides_other_teams(busy, admin, client_as):
    busy.silence("gpu-a")
    outsider = client_as(Role.VIEWER, cluster=busy.cluster, namespace="shop")

    timeline = read(admin, device_page("gpu-2")).select_one("#timeline")

    assert "research/train-0 on gpu-a" in words(timeline.select_one(".holding"))
    assert words(timeline.select_one(".gap")) == "The agent on gpu-a was silent"
    assert "could have come and gone" in words(
        read(admin, f"/history/?at={timezone.now():%FT%T.%f}")
    )
    for url in (device_page("gpu-2"), "/history/"):
        assert "train-0" not in str(read(outsider, url))


def test_the_audit_log_shows_each_their_own_part(fleet, api_as):
    audit.record(SYSTEM, "grant.create", "ada", cluster=fleet.cluster)
    audit.record(SYSTEM, "token.create", "ci")
    audit.record(SYSTEM, "slot.blank", SLOT, cluster=fleet.cluster)
    audit.record(SYSTEM, "binding.apply", "drive", cluster=fleet.cluster, namespace="robots")

    def subjects(*role):
        return [entry["subject"] for entry in api_as(*role).results("audit/")]

    assert subjects(Role.ADMINISTRATOR)[:3] == ["drive", SLOT, "ci"]
    assert subjects(Role.VIEWER) == ["drive", SLOT]
    assert subjects(Role.OPERATOR, fleet.cluster, "robots") == ["drive"]


def test_metrics_can_ask_for_a_token(db, client, settings):
    settings.METRICS_TOKEN = "for-prometheus"

    assert client.get("/metrics").status_code == 401
    assert (
        client.get("/metrics", headers={"Authorization": "Bearer for-prometheus"}).status_code
        == 200
    )


def test_the_example_alerts_use_metrics_and_kinds_that_exist(db, client):
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    expressions = " ".join(rule["expr"] for rule in group["rules"])
    kinds = "|".join(re.findall(r'kind=~?"([^"]+)"', expressions)).split("|")

    assert set(re.findall(r"slotboard_\w+", expressions)) <= samples(client).keys()
    assert set(kinds) <= set(FindingKind)
