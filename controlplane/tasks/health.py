"""Checks nodes' and devices' health, and sends findings to Alertmanager."""

import logging
import time

from controlplane import alertmanager
from controlplane.celery import app, every
from devices.findings import services as findings
from devices.health.services import alerts, checks
from frontend.accounts.links import server_url

logger = logging.getLogger(__name__)

# Of each second, so that a long backlog leaves the database's write lock to others as well.
SHARE = 0.3


@app.task
def check_health(cluster_id: int) -> None:
    deadline = time.monotonic() + SHARE
    while checks.check_due(cluster_id) == checks.AT_ONCE and time.monotonic() < deadline:
        pass


@app.task
def send_alerts(url: str) -> None:
    if target := alertmanager.configured().get(url):
        news = alerts.deliver(url, server_url(), target.post)
        if news:
            logger.warning("Alerts are not being delivered. %s", news)
        elif news is not None:
            logger.info("%s accepts alerts again.", url)


@every(seconds=1)
def dispatch_health_checks() -> None:
    for cluster_id in checks.due_clusters():
        check_health.apply_async((cluster_id,), retry=False, expires=2)


@every(seconds=2)
def dispatch_alerts() -> None:
    if targets := alertmanager.configured():
        for url in alerts.take_due(list(targets)):
            send_alerts.apply_async((url,), retry=False, expires=alerts.TURN.total_seconds() / 4)


@every(seconds=15)
def tidy_findings() -> None:
    findings.tidy()


@every(seconds=120)
def enrol_nodes_and_forget_alertmanagers() -> None:
    checks.enrol()
    alerts.forget_others(list(alertmanager.configured()))
