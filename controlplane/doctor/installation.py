"""What only the installation's database can tell: its services, its sync and its hooks."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.conf import settings
from django.db import connection

from controlplane import alertmanager
from controlplane.celery import queue_depths
from controlplane.doctor import Level, Note, some
from devices.clusters.queries import can_go_without
from devices.core import disk
from devices.health.rules.alerts import VALID_FOR
from devices.health.services.alerts import Undelivered
from devices.models import AlertTarget, Claim, Cluster, Mode, NamespaceOwner, Problem

ROOM_TO_SPARE = 256 * 2**20
START = "Start `slotboard serve`, or a `slotboard worker` and `slotboard beat`."


def services() -> Iterator[Note]:
    yield Note(Level.OK, f"{connection.display_name} has this release's tables.")
    if (free := disk.free_bytes()) is not None and free < ROOM_TO_SPARE:
        yield Note(Level.WARN, f"The database's disk has only {free >> 20} MiB free.")
    if settings.REDIS_URL and queue_depths() is None:
        yield Note(Level.FAIL, "Redis does not answer.", "Check SLOTBOARD_REDIS_URL.")
    elif settings.REDIS_URL:
        yield Note(Level.OK, "Redis answers.")


def alerts(now: datetime) -> Iterator[Note]:
    """Posting an empty list tries the address and the credentials, and changes nothing."""
    targets, told = alertmanager.configured(), AlertTarget.objects.defer("firing").in_bulk()
    fix = "Check SLOTBOARD_ALERTMANAGER_URL, and its token and CA; see docs/alerts.md."
    for url in targets | told:
        try:
            if url in targets:
                targets[url].post([])
        except Undelivered as error:
            yield Note(Level.FAIL, f"Alertmanager takes no alerts. {error}", fix)
            continue
        last = told.get(url)
        if last and last.sent_at and not last.error and now - last.sent_at < VALID_FOR:
            yield Note(Level.OK, f"Alertmanager {url} accepts alerts.")
        elif url not in targets:
            text = f"No alerts have gone to {url} lately. {last.error if last else ''}".strip()
            yield Note(Level.WARN, text, "If it is still meant to get them: " + fix)
        elif last and last.error:
            yield Note(Level.FAIL, f"The workers cannot deliver alerts. {last.error}", fix)
        else:
            text = f"Alertmanager {url} answers, but no worker has sent it alerts lately."
            yield Note(Level.WARN, text, "Give the server, or the workers, the same variable.")
    if targets and not settings.PUBLIC_URL:
        text = "Alerts link to the server's own address, which others may not reach."
        yield Note(Level.WARN, text, "Set SLOTBOARD_PUBLIC_URL.")


def sync(cluster: Cluster, now: datetime) -> Iterator[Note]:
    lapsed = [source for source in cluster.sources.all() if not source.is_current(now)]
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for source in lapsed:
        if can_go_without(source):
            yield Note(Level.WARN, f"Verdicts that need {source.kind} are unknown.", source.detail)
        else:
            causes[source.detail if source.failed else START].append(source.kind)
    for cause, kinds in causes.items():
        yield Note(Level.FAIL, f"Not in sync: {some(kinds)}.", cause)
    if not causes:
        yield Note(Level.OK, f"Every {'other ' if lapsed else ''}source is in sync.")
    if count := Problem.objects.filter(cluster=cluster).count():
        yield Note(Level.WARN, f"Could not read everything ({count}).", "See the Clusters page.")


def webhook(cluster: Cluster, now: datetime) -> Iterator[Note]:
    owners = NamespaceOwner.objects.filter(cluster=cluster).exclude(team__mode=Mode.OFF)
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for owner in owners:
        if not owner.is_guarded(now):
            causes[owner.probe_error or "No dry run has been sent lately."].append(owner.name)
    for cause, names in causes.items():
        fix = (
            "Serve the hooks, and apply `slotboard manifests webhook` with `--probe-as`; "
            "see docs/webhook.md."
        )
        yield Note(Level.FAIL, f"Quotas are not enforced in {some(names)}. {cause}", fix)
    if not causes:
        state = "Dry runs reach the webhook." if owners else "No team needs the webhook."
        yield Note(Level.OK, state)


def extender(cluster: Cluster) -> Iterator[Note]:
    """Nothing but its calls tells of a scheduler's configuration."""
    last = Claim.objects.filter(cluster=cluster, by_extender=True).order_by("-assumed_at").first()
    if last is None:
        yield Note(Level.OK, "No scheduler has bound a pod through the extender, which is opt-in.")
    elif cluster.allow_writes:
        yield Note(Level.OK, f"The extender last placed a pod at {last.assumed_at:%F %R} UTC.")
    else:
        text = "A scheduler has used the extender, but with writes off it cannot bind."
        yield Note(Level.FAIL, text, "Turn writes on, or take the extender out of the scheduler.")
