"""Findings as Alertmanager's alerts, and what to send it next."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

# Alertmanager resolves an alert that is not sent again in time, so that none outlives Slotboard.
RESEND = timedelta(minutes=1)
VALID_FOR = 5 * RESEND
MAX_ENDED = 5000  # the latest, that wait for an Alertmanager to return

Alert = dict[str, Any]


def alert_name(kind: str) -> str:
    return "Slotboard" + kind.title().replace("_", "")


def audiences(namespaces: Iterable[str], teams: Mapping[str, str]) -> list[tuple[str, list[str]]]:
    """Each team with its namespaces, and alone each namespace without one. Never empty."""
    owned: dict[str, list[str]] = {}
    alone = []
    for namespace in sorted(namespaces):
        if team := teams.get(namespace):
            owned.setdefault(team, []).append(namespace)
        else:
            alone.append(("", [namespace]))
    return [*owned.items(), *alone] or [("", [])]


def ended(firing: list[Alert], earlier: list[Alert], now: datetime) -> list[Alert]:
    """Those that no longer fire, each with its end. Labels are an alert's identity."""
    same = {_identity(alert) for alert in firing}
    over = [{"endsAt": now.isoformat()} | a for a in earlier if _identity(a) not in same]
    return over[-MAX_ENDED:]


def to_send(firing: list[Alert], over: list[Alert], now: datetime) -> list[Alert]:
    return [*over, *(alert | {"endsAt": (now + VALID_FOR).isoformat()} for alert in firing)]


def _identity(alert: Alert) -> frozenset[tuple[str, str]]:
    return frozenset(alert["labels"].items())
