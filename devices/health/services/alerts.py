"""Keeping each Alertmanager told of the open findings.

A turn compares what is open with every alert that this Alertmanager has yet to hear the end of. So
one that was down catches up in a single turn, and holds up nothing meanwhile.
"""

from collections.abc import Callable, Collection
from datetime import timedelta

from django.utils import timezone

from devices.health.queries import alerts
from devices.health.rules.alerts import RESEND, VALID_FOR, Alert, ended, to_send
from devices.models import AlertTarget

TURN = timedelta(minutes=1)  # after which its worker is taken to be lost
RETRY = timedelta(seconds=5)


class Undelivered(Exception):
    """The message is stored and logged, so it holds no secret."""


def take_due(urls: Collection[str]) -> list[str]:
    """Those that have news, or need their alerts again. Each is given to one caller only."""
    now, digest = timezone.now(), alerts.digest()
    stored = {row.pk: row for row in AlertTarget.objects.defer("firing")}
    if new := [AlertTarget(url=url, due_at=now) for url in urls if url not in stored]:
        AlertTarget.objects.bulk_create(new, ignore_conflicts=True)
        stored |= {row.pk: row for row in new}

    def is_due(row: AlertTarget) -> bool:
        told = row.digest == digest and row.sent_at and now - row.sent_at < RESEND
        return row.due_at <= now and not (told and not row.error)

    free = AlertTarget.objects.filter(due_at__lte=now)
    return [
        url for url in urls if is_due(stored[url]) and free.filter(pk=url).update(due_at=now + TURN)
    ]


def deliver(url: str, site: str, post: Callable[[list[Alert]], None]) -> str | None:
    """Returns the error if there is a new one, "" on recovery, and otherwise None."""
    row = AlertTarget.objects.filter(pk=url)
    if (target := row.first()) is None:
        return None
    digest, firing = alerts.digest(), alerts.firing(site)
    now, error = timezone.now(), ""
    over = ended(firing, target.firing, now)
    try:
        post(to_send(firing, over, now))
    except Undelivered as failure:
        # It may have taken them and answered too late, so they need resolving in any case.
        owed = {} if over + firing == target.firing else {"firing": over + firing}
        row.update(error=(error := str(failure)), due_at=timezone.now() + RETRY, **owed)
    else:
        row.update(error="", digest=digest, firing=firing, sent_at=now, due_at=now)
    return None if error == target.error else error


def forget_others(urls: Collection[str]) -> None:
    """Once their alerts have expired: in a rollout, workers differ in which they are given."""
    AlertTarget.objects.filter(due_at__lt=timezone.now() - VALID_FOR).exclude(pk__in=urls).delete()
