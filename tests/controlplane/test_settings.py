"""A wrong setting stops the start, and says what to change."""

import os
import runpy
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from controlplane.tasks.pruning import prune
from devices.access import SYSTEM
from devices.core import audit
from devices.models import AuditEntry
from tests.support import ROOT

PREFIX = "SLOTBOARD_"


@pytest.fixture
def load(monkeypatch, tmp_path):
    def run(**variables):
        given = {PREFIX + name: value for name, value in variables.items()}
        monkeypatch.setattr(os, "environ", given | {"SLOTBOARD_DATA_DIR": str(tmp_path)})
        return runpy.run_path(str(ROOT / "controlplane/settings.py"))

    return run


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("AUDIT_DAYS", "0", "days from 1 to 36500"),
        ("AUDIT_DAYS", "0.001", "days from 1 to 36500"),
        ("HISTORY_DAYS", "999999", "days from 1 to 36500"),
        ("HISTORY_DAYS", "90d", "days from 1 to 36500"),
        ("LEAK_GRACE", "9" * 400, "seconds from 0"),
        ("AUTO_REPAIRS_PER_HOUR", "-1", "repairs from 0"),
        ("TRUSTED_PROXIES", "10.0.0.1, ingress", "not 'ingress'"),
        ("ALLOWED_HOSTS", "https://slots.example.com", "no scheme or port"),
        ("ALLOWED_HOSTS", "slots.example.com:8000", "no scheme or port"),
        ("PUBLIC_URL", "https://slots.example.com:https", "port from 1"),
        ("PUBLIC_URL", "https://[::1", "valid host"),
        ("REDIS_URL", "redis://:hunter2@cache:port/0", "port from 1"),
        ("REDIS_URL", "redis://:hunter2@cache/slotboard", "database's number"),
        ("DATABASE_URL", "mysql://user:hunter2@db/slotboard", "like postgresql://"),
        ("AUDIT_DAY", "3650", "Did you mean SLOTBOARD_AUDIT_DAYS"),
    ],
)
def test_a_wrong_one_is_named(load, name, value, words):
    with pytest.raises(ImproperlyConfigured, match=f"{PREFIX}{name} .*{words}") as refusal:
        load(**{name: value})
    assert "hunter2" not in str(refusal.value)


def test_values_as_people_type_them_and_kubernetes_own_variables_pass(load):
    loaded = load(
        TRUSTED_PROXIES=" 10.42.0.7/16,::1 ",
        ALLOWED_HOSTS="Slots.Example.com., .example.org",
        SERVICE_HOST="10.0.0.1",
        METRICS_PORT="tcp://10.0.0.1:8000",
    )
    assert loaded["TRUSTED_PROXIES"] == ["10.42.0.0/16", "::1/128"]
    assert loaded["ALLOWED_HOSTS"][-2:] == ["slots.example.com", ".example.org"]


def test_pruning_works_at_the_longest_retention(load, settings, db):
    loaded = load(HISTORY_DAYS="36500", AUDIT_DAYS="36500")
    settings.HISTORY_DAYS, settings.AUDIT_DAYS = loaded["HISTORY_DAYS"], loaded["AUDIT_DAYS"]
    for subject, days in (("kept", 36499), ("expired", 36501)):
        entry = audit.record(SYSTEM, "user.create", subject)
        AuditEntry.objects.filter(pk=entry.pk).update(at=timezone.now() - timedelta(days))
    prune()
    assert AuditEntry.objects.get().subject == "kept"
