"""How findings, repairs and records are worded."""

import json
from datetime import UTC, datetime
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from devices.core import times
from devices.findings.rules import TITLES
from devices.health.queries.records import KEPT_OFF, LET_ON, REPLACED
from devices.health.rules import xids
from devices.models import ServiceState
from frontend.templatetags.ui import badge

register = template.Library()

SEVERITIES = {
    "critical": ("fault", "warning"),
    "warning": ("warn", "warning"),
    "info": ("info", "info"),
}
OUTCOMES = {"running": ("info", "clock"), "done": ("good", "check"), "failed": ("fault", "cross")}
SERVICE = {
    ServiceState.SUSPECT: ("warn", "warning"),
    ServiceState.OUT_OF_SERVICE: ("warn", "cross"),
    ServiceState.IN_REPAIR: ("info", "clock"),
    ServiceState.BACK: ("good", "check"),
}
EVENTS = {REPLACED: "Replaced", KEPT_OFF: "Pods kept off", LET_ON: "Pods let on again"}
XID_TONES = {xids.HARDWARE: "fault", xids.PROGRAM: "info", xids.DRIVER: "warn"}


@register.simple_tag
def service_state(state: str) -> SafeString:
    return badge(ServiceState(state).label.lower(), *SERVICE[ServiceState(state)])


@register.filter
def event_title(what: str) -> str:
    return EVENTS.get(what) or str(ServiceState(what).label)


@register.simple_tag
def xid_cause(points_to: str) -> SafeString:
    return badge(xids.POINTS_TO.get(points_to, "cause unclear"), XID_TONES.get(points_to, ""))


@register.filter
def fact_title(name: str) -> str:
    return {"uuid": "UUID", "pci_address": "PCI address"}.get(name) or worded(name)


@register.simple_tag
def severity(name: str, count: int | None = None) -> SafeString:
    return badge(name if count is None else f"{count:,} {name}", *SEVERITIES[name])


@register.simple_tag
def outcome(state: str) -> SafeString:
    return badge(state, *OUTCOMES.get(state, ("warn", "cross")))


@register.filter
def kind_title(kind: str) -> str:
    return TITLES.get(kind, kind)


@register.filter
def worded(name: str) -> str:
    """`last_at` as `Last at`."""
    return name.replace("_", " ").capitalize()


@register.filter
def as_json(value: Any) -> str:
    """A list has one item to a line, which keeps a JSON Patch short."""
    if isinstance(value, list) and value:
        return (
            "[\n  " + ",\n  ".join(json.dumps(item, ensure_ascii=False) for item in value) + "\n]"
        )
    return json.dumps(value, indent=2, ensure_ascii=False)


@register.filter
def changes(entry: Any) -> list[tuple[str, str, str]]:
    """Each field of an audit entry that differs, with its old and new value."""
    before, after = entry.before or {}, entry.after or {}
    if not (isinstance(before, dict) and isinstance(after, dict)):
        before, after = {"value": entry.before}, {"value": entry.after}
    return [
        (name, _shown(before.get(name)), _shown(after.get(name)))
        for name in before | after
        if before.get(name) != after.get(name)
    ]


def _shown(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


@register.simple_tag
def moment(at: datetime | str) -> SafeString:
    """Evidence is JSON, so its times are text."""
    at = datetime.fromisoformat(at) if isinstance(at, str) else at
    markup = '<time class="nowrap" datetime="{}">{}</time>'
    return format_html(markup, at.astimezone(UTC).isoformat(timespec="seconds"), times.shown(at))
