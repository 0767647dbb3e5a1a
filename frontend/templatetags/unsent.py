"""What was typed into a form that an error page has replaced."""

from typing import Any

from django import template
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParserError

from devices.fleet.queries.devices import DEVICES

register = template.Library()

SECRET = {"password", "current", "again", "token", "kubeconfig"}
MACHINERY = {"csrfmiddlewaretoken", "version", "opened", "action", "confirm", "check", "next"}


@register.inclusion_tag("ui/unsent.html", takes_context=True)
def unsent(context: template.Context) -> dict[str, Any]:
    request = context.get("request")
    sent = _sent(request) if request else {}
    typed = {name: text for name, text in sent.items() if text.strip() and name not in MACHINERY}
    shown = {name: text for name, text in typed.items() if name not in SECRET}
    chosen = [text for name, text in shown.items() if name.startswith("choice-")]
    devices = DEVICES.among(request.viewer, chosen) if request and chosen else []
    names = {device.id: device.name for device in devices}
    return {
        "typed": [(_label(name), names.get(text, text)) for name, text in shown.items()],
        # Without its secret, the form would be refused or, worse, saved without it.
        "again": sent.items() if typed == shown else None,
        "csrf_token": context.get("csrf_token"),
    }


def _sent(request: HttpRequest) -> dict[str, str]:
    """Nothing unless it came from one of our pages: another site must not get a button here."""
    origin, site = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site")
    own = site == "same-origin" if site else origin in (None, request.build_absolute_uri("/")[:-1])
    # After a failed CSRF check, a browser must have said so.
    if not own or not (origin or getattr(request, "csrf_processing_done", False)):
        return {}
    try:
        return {k: str(v) for k, v in request.POST.items() if k != "csrfmiddlewaretoken"}
    except (SuspiciousOperation, MultiPartParserError):
        return {}


def _label(name: str) -> str:
    field, _, row = name.partition("-")
    number = f" {int(row) + 1}" if row.isdecimal() and len(row) < 3 else ""
    return field.replace("choice", "device").replace("_", " ").capitalize() + number
