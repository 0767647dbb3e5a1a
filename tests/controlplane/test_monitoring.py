import json
import logging
import re
from logging.config import DictConfigurator

import pytest
from django.conf import settings
from prometheus_client.parser import text_string_to_metric_families

from controlplane.celery import WORK_QUEUE, app
from controlplane.hooks.application import SECONDS
from tests.support import ROOT
from tests.support.fleet import GPU, pod


@pytest.fixture
def scrape(client):
    return lambda: list(text_string_to_metric_families(client.get("/metrics").content.decode()))


def values(families, name, label):
    return {s.labels[label]: s.value for f in families for s in f.samples if s.name == name}


def test_slots_are_counted_as_pages_show_them(fleet, scrape):
    fleet.add_node("a")
    fleet.run(pod("secret-job", gpus=1), "a", devices={GPU: ["gpu-0"]})
    assert values(scrape(), "slotboard_slots", "state") == {"free": 3, "held": 1}
    assert values(scrape(), "slotboard_sync_lag_seconds", "source")["pods"] >= 0
    assert "secret-job" not in str(scrape())

    fleet.disconnect()

    assert values(scrape(), "slotboard_slots", "state") == {"unknown": 3, "held": 1}
    assert values(scrape(), "slotboard_cluster_current", "cluster") == {"lab": 0}


def test_queue_depth_counts_waiting_tasks(db, scrape):
    before = values(scrape(), "slotboard_queue_depth", "queue")[WORK_QUEUE]
    app.send_task("controlplane.tasks.jobs.recover_jobs")
    assert values(scrape(), "slotboard_queue_depth", "queue")[WORK_QUEUE] == before + 1


def test_dashboard_names_only_metrics_that_exist(fleet, scrape):
    SECONDS.labels("validate")
    dashboard = (ROOT / "deploy" / "grafana" / "dashboard.json").read_text()
    used = {
        re.sub("_(bucket|count|total)$", "", n) for n in re.findall(r"slotboard_\w+", dashboard)
    }

    assert json.loads(dashboard)["panels"]
    assert used - {family.name for family in scrape()} == set()


def test_json_log_keeps_a_record_on_one_line():
    configurator = DictConfigurator(settings.LOGGING)
    formatter = configurator.configure_formatter(configurator.config["formatters"]["json"])
    record = logging.makeLogRecord({"name": "sync", "levelname": "ERROR", "msg": "two\nlines"})

    (line,) = formatter.format(record).splitlines()

    assert json.loads(line).items() >= {"level": "ERROR", "message": "two\nlines"}.items()
