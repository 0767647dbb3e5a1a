"""Knowing that a namespace's pods really pass through the webhook.

The webhook fails open, so silence proves nothing. A dry run is sent through the API server, and
the webhook rejects it with a signed message, which shows that it reached this server.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from devices.core import feed
from devices.models import Cluster, Mode, NamespaceOwner
from devices.teams.services import charges

ANNOTATION = "slotboard.dev/probe"
EVERY = timedelta(seconds=15)
MAX_AT_ONCE = 200
NO_SECRET = (
    "The webhook's address lacks this server's secret, so Slotboard checks no pods. "
    "Run `slotboard manifests webhook` with this server's data folder or variables, and apply it."
)


def proof(cluster: Cluster) -> str:
    signature = salted_hmac(ANNOTATION, cluster.name, algorithm="sha256").hexdigest()
    return f"Slotboard's probe arrived ({signature[:16]})."


def pod() -> dict[str, Any]:
    """One that the restricted Pod Security level accepts, as that check comes first."""
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {
        "name": "probe",
        "image": "pause",
        "securityContext": security,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "slotboard-probe-", "annotations": {ANNOTATION: "true"}},
        "spec": {"containers": [container], "automountServiceAccountToken": False},
    }


def due(now: datetime) -> list[NamespaceOwner]:
    """The namespaces to probe next. They are marked at once, as runs may overlap."""
    waiting = NamespaceOwner.objects.filter(
        Q(probed_at=None) | Q(probed_at__lte=now - EVERY),
        cluster__demo=False,
        cluster__paused=False,
    ).exclude(team__mode=Mode.OFF)
    owners = list(waiting.order_by(F("probed_at").asc(nulls_first=True))[:MAX_AT_ONCE])
    NamespaceOwner.objects.filter(pk__in=[owner.pk for owner in owners]).update(probed_at=now)
    return owners


@transaction.atomic
def record(owner: NamespaceOwner, error: str = "") -> None:
    now = timezone.now()
    row = NamespaceOwner.objects.filter(pk=owner.pk)
    row.update(reached_at=None if error else now, probe_error=error)
    if owner.probe_error != error or owner.is_guarded(now) == bool(error):
        feed.publish(None, [charges.TOPIC])
