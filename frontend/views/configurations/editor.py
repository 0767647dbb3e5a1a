"""Creating, editing and deleting Akri Configurations. Each is previewed before it is done."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac

from devices.access import require
from devices.clusters.queries import CLUSTERS
from devices.configurations.queries.listings import CONFIGURATIONS, Configuration
from devices.configurations.rules.edits import Edit
from devices.configurations.services import edits as configurations
from devices.configurations.services.edits import ConfigurationChange, Request
from devices.core.reading import Reading
from devices.errors import Invalid, PreconditionFailed
from devices.models import Role
from devices.text.documents import load_documents
from devices.text.writing import as_yaml
from frontend.forms import VersionedForm, refusals_on
from frontend.middleware import ViewerRequest

STARTERS = {
    "udev": 'udevRules:\n- KERNEL=="video[0-9]*"\ngroupRecursive: false\n',
    "onvif": (
        "# Filters: ipAddresses, macAddresses, scopes and uuids, each to Include or Exclude.\n"
        "ipAddresses:\n  action: Exclude\n  items: []\ndiscoveryTimeoutSeconds: 1\n"
    ),
    "opcua": (
        "opcuaDiscoveryMethod:\n  standard:\n    discoveryUrls:\n    - opc.tcp://localhost:4840/\n"
    ),
}


def _text(label: str, rows: int, help_text: str) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "spellcheck": "false"})
    return forms.CharField(
        label=label, required=False, strip=False, widget=widget, help_text=help_text
    )


class ConfigurationForm(VersionedForm):
    handler = forms.CharField(help_text="udev, onvif, opcua, or the name of a handler of your own.")
    discovery_details = _text(
        "Discovery rule",
        8,
        "The handler's YAML. A line with [redacted] keeps its secret if unchanged.",
    )
    capacity = forms.IntegerField(help_text="How many pods may use each device at once.")
    broker_properties = _text(
        "Properties", 3, "NAME=value on each line. Containers get them as variables."
    )
    discovery_properties = _text(
        "Credentials for the handler", 3, "A YAML list of name, with value or valueFrom."
    )
    reason = forms.CharField(required=False, max_length=500, help_text="For the audit log.")
    by_line = ("broker_properties",)

    def clean_broker_properties(self) -> dict[str, str]:
        properties: dict[str, str] = {}
        for line in filter(str.strip, self.cleaned_data["broker_properties"].split("\n")):
            name, equals, value = (part.strip() for part in line.partition("="))
            if not equals or name in properties:
                raise forms.ValidationError(f"Give {name[:60]} once, as NAME=value.")
            properties[name] = _unquoted(value)
        return properties

    def clean_discovery_properties(self) -> list[dict[str, Any]]:
        try:
            lists = load_documents(self.cleaned_data["discovery_properties"])
        except Invalid as refusal:
            raise forms.ValidationError(refusal.detail) from None
        entries = [entry for each in lists if isinstance(each, list) for entry in each]
        if not all(type(each) is list for each in lists) or any(
            type(e) is not dict for e in entries
        ):
            raise forms.ValidationError("Give a list, each entry starting with `- name:`.")
        return entries

    @property
    def edit(self) -> Edit:
        return Edit(**{field: self.cleaned_data[field] for field in Edit.__struct_fields__})


class NewConfigurationForm(ConfigurationForm):
    cluster = forms.CharField(widget=forms.Select)
    namespace = forms.CharField()
    name = forms.CharField(help_text="Pods ask for its devices as akri.sh/NAME.")
    field_order = ["cluster", "namespace", "name"]


class DeletionForm(VersionedForm):
    reason = forms.CharField(required=False, max_length=500, help_text="For the audit log.")
    version = forms.CharField(widget=forms.HiddenInput)


def _quoted(value: str) -> str:
    """As it is, unless a line could not carry it."""
    plain = value == value.strip() and value.isprintable() and not value.startswith('"')
    return value if plain else json.dumps(value)


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        if value.startswith('"'):
            return str(json.loads(value)).encode().decode()
    return value


def create(request: ViewerRequest) -> HttpResponse:
    handler = request.GET.get("handler", "udev")
    initial = {
        "cluster": request.GET.get("cluster"),
        "namespace": "default",
        "handler": handler if handler in STARTERS else "",
        "discovery_details": STARTERS.get(handler),
        "capacity": 1,
    }
    form = NewConfigurationForm(request.POST or None, initial=initial)
    form.fields["cluster"].widget.choices = [
        (c.name, c.name) for c in CLUSTERS.each(request.viewer)
    ]

    def write(asked: Request) -> ConfigurationChange:
        place = [form.cleaned_data[field] for field in ("cluster", "namespace", "name")]
        return configurations.create(asked, place[0], place[1], place[2], form.edit)

    return _confirmed(request, form, write, {"verb": "Create", "handler": handler})


def _initial(shown: Configuration) -> dict[str, Any]:
    properties, credentials = sorted(shown.broker_properties.items()), shown.discovery_properties
    return {
        "handler": shown.handler,
        "discovery_details": shown.discovery_details,
        "capacity": shown.capacity,
        "broker_properties": "\n".join(f"{name}={_quoted(value)}" for name, value in properties),
        "discovery_properties": as_yaml(credentials) if credentials else "",
        "version": shown.version,
    }


def edit(request: ViewerRequest, id: str) -> HttpResponse:
    shown = _administered(request, id)
    form = ConfigurationForm(request.POST or None, initial=_initial(shown))

    def write(asked: Request) -> ConfigurationChange:
        return configurations.change(asked, id, form.edit)

    return _confirmed(request, form, write, {"verb": "Save", "configuration": shown})


def delete(request: ViewerRequest, id: str) -> HttpResponse:
    shown = _administered(request, id)
    form = DeletionForm(request.POST or {"version": shown.version})  # so a GET is its preview

    def write(asked: Request) -> ConfigurationChange:
        return configurations.change(asked, id, None)

    return _confirmed(request, form, write, {"verb": "Delete", "configuration": shown})


def _administered(request: ViewerRequest, configuration_id: str) -> Configuration:
    reading = Reading(request.viewer)
    row = CONFIGURATIONS.record(reading, configuration_id)
    require(request.viewer, Role.ADMINISTRATOR, row.cluster_id)
    return CONFIGURATIONS.describe(reading, [row])[0]


def _confirmed(
    request: ViewerRequest,
    form: VersionedForm,
    write: Callable[[Request], ConfigurationChange],
    context: dict[str, Any],
) -> HttpResponse:
    """Write only what has just been previewed; for anything else, show its preview."""
    if form.is_valid():
        typed = dict(form.cleaned_data)
        reason, seal = typed.pop("reason"), salted_hmac("preview", repr(typed)).hexdigest()
        dry_run = request.POST.get("confirm") != seal
        with refusals_on(form):
            try:
                change = write(Request(request.viewer, dry_run, typed["version"] or None, reason))
                if not dry_run:
                    messages.success(request, "The cluster has accepted the change.")
                    return redirect("configurations")
                context |= {"change": change, "seal": seal}
            except PreconditionFailed as refusal:
                current = configurations.read_afresh(request.viewer, context["configuration"].id)
                context["conflict"] = form.rebase(refusal, _initial(current))
    status = 400 if form.errors else 200
    return render(request, "configurations/editor.html", context | {"form": form}, status=status)
