"""Findings as alerts."""

import socket
from contextlib import ExitStack
from datetime import datetime

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from controlplane import alertmanager
from controlplane.doctor import Level, installation
from controlplane.tasks.health import send_alerts
from controlplane.variables import Variables
from devices.access import SYSTEM
from devices.health.queries.alerts import firing
from devices.health.services import alerts
from devices.models import AlertTarget
from devices.teams.services import edits as teams
from devices.teams.services import survey
from tests.support.alertmanager import Alertmanager
from tests.support.fleet import GPU
from tests.support.prometheus import PASSWORD
from tests.support.teams import add_team


def turn():
    due = alerts.take_due(list(alertmanager.configured()))
    for url in due:
        send_alerts(url)
    return due


def test_each_team_gets_its_own_alert_without_the_others_names(ward):
    ward.add()
    add_team("research", {GPU: 0}, "ml")
    ward.run("train", "gpu-0")
    ward.run("till", "gpu-1", namespace="shop")
    ward.ready("Unknown")
    survey.run()
    ward.wait()

    over, ours, theirs = firing("https://slots.example.com")

    pk = ward.finding(kind="node_down")["id"]
    assert ours["labels"] == {
        "alertname": "SlotboardNodeDown",
        "kind": "node_down",
        "severity": "critical",
        "cluster": "lab",
        "node": "gpu-a",
        "namespace": "ml",
        "team": "research",
        "finding": pk,
    }
    assert ours["generatorURL"] == f"https://slots.example.com/findings/{pk}/"
    assert "ml/train" in ours["annotations"]["summary"] and "till" not in str(ours)
    assert "team" not in theirs["labels"] and "train" not in str(theirs)
    assert (over["labels"]["team"], over["labels"]["cluster"]) == ("research", "lab")


def test_an_organisations_alert_has_the_clusters_of_its_teams(ward):
    ward.add()
    teams.create(SYSTEM, teams.Draft("lab", limits={GPU: 0}))
    add_team("ml", parent="lab")
    ward.run("train", "gpu-0")
    survey.run()
    [alert] = firing("")
    assert (alert["labels"]["team"], alert["labels"]["cluster"]) == ("lab", "lab")


def test_a_finding_that_came_and_went_in_an_outage_arrives_resolved(ward):
    def down(_):
        raise alerts.Undelivered("Cannot reach it.")

    url, got = "http://alertmanager", []
    alerts.take_due([url])
    ward.add()
    ward.fail("gpu-0")
    ward.wait()
    opened = timezone.now()
    alerts.deliver(url, "", down)
    ward.fail()
    assert ward.wait() == []
    closed = timezone.now()
    alerts.deliver(url, "", down)
    ward.wait(3600)
    alerts.deliver(url, "", down)

    alerts.deliver(url, "", got.extend)
    alerts.deliver(url, "", got.extend)

    [alert] = got
    times = [datetime.fromisoformat(alert[name]).timestamp() for name in ("startsAt", "endsAt")]
    assert times == pytest.approx([opened.timestamp(), closed.timestamp()], abs=5, rel=0)
    assert alert["labels"]["kind"] == "unhealthy_device"


@pytest.mark.slow
def test_an_alertmanager_that_was_down_catches_up_and_a_mute_one_stops_no_other(
    ward, settings, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(alertmanager, "TIMEOUT", 0.5)
    ward.clock.advance(-100)  # The test's waits must not put an alert's end ahead of real time.
    with ExitStack() as stack:
        real = stack.enter_context(Alertmanager(tmp_path))
        mute = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        silent = f"http://127.0.0.1:{mute.getsockname()[1]}"
        settings.ALERTMANAGER_URLS = [silent, f"{real.url_with_password}/api/v2/alerts"]
        ward.add()
        ward.fail("gpu-0")
        ward.wait()

        assert turn() == [silent, real.url]
        [first] = real.alerts(kind="unhealthy_device")
        assert turn() == [], "nothing is new, and the mute one is given a rest"
        notes = list(installation.alerts(timezone.now()))
        assert [note.level for note in notes] == [Level.FAIL, Level.OK, Level.WARN]
        assert "did not answer in time" in notes[0].text

        settings.ALERTMANAGER_URLS = [real.url_with_password.replace(PASSWORD, "wrong")]
        ward.fail("gpu-1")
        ward.wait()
        turn()
        assert (
            AlertTarget.objects.get(pk=real.url).error == f"{real.url} answered 401 Unauthorized."
        )
        settings.ALERTMANAGER_URLS = [real.url_with_password]
        ward.wait(6)
        turn()
        [second] = real.alerts()
        assert "gpu-1" in second["annotations"]["summary"] and second["labels"] != first["labels"]

        real.stop()
        real.start()
        ward.wait(61)
        turn()
        assert [alert["labels"] for alert in real.alerts()] == [second["labels"]]
    assert PASSWORD not in caplog.text + str(list(AlertTarget.objects.values()))


@pytest.mark.parametrize(
    "value", ["alertmanager:9093", "http://a:port", "http://u:se/cret@host", "http://a?x=secret"]
)
def test_a_wrong_address_stops_the_start_and_is_not_quoted(monkeypatch, value):
    monkeypatch.setenv("SLOTBOARD_ALERTMANAGER_URL", f"http://good:9093, {value}")
    with pytest.raises(ImproperlyConfigured, match="must list URLs") as refusal:
        Variables(()).urls("ALERTMANAGER_URL")
    assert "cret" not in str(refusal.value)


def test_a_token_goes_to_each_address_that_has_no_password(settings):
    settings.ALERTMANAGER_URLS = ["https://a/prefix/", "https://me:p%40ss@b"]
    settings.ALERTMANAGER_TOKEN = "abc"
    headers = {url: each.authorization for url, each in alertmanager.configured().items()}
    assert headers == {"https://a/prefix": "Bearer abc", "https://b": "Basic bWU6cEBzcw=="}
