"""Service states: their list, their form, and their part of a device's page."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from devices import models
from devices.access import Viewer, require
from devices.core.writes import why_no_writes
from devices.errors import Conflict, NotFound, PreconditionFailed, Unavailable
from devices.findings.queries import Finding
from devices.health.queries.records import (
    SERVICE_RECORDS,
    ServiceEvent,
    ServiceRecord,
    latest_in_place,
)
from devices.health.queries.story import Story, stored_device, story
from devices.health.rules.guards import CORDON, commands, rule_name
from devices.health.services import guards, records
from devices.models import Role, ServiceState
from devices.simulations.queries.results import simulation
from frontend.forms import VersionedForm, refusals_on
from frontend.middleware import ViewerRequest
from frontend.tables import FilterForm, yaml_response
from frontend.views.base import ListPage

NEXT_STATE: dict[str, str] = {
    ServiceState.OUT_OF_SERVICE: ServiceState.IN_REPAIR,
    ServiceState.IN_REPAIR: ServiceState.BACK,
}


class ServiceRecords(ListPage):
    template_name = "health/list.html"
    parts = {"table": "health/_list.html"}
    topics = ["service", "devices"]
    listing = SERVICE_RECORDS
    offered = ("q", "state", "node")

    def get_form(self) -> FilterForm:
        form = super().get_form()
        form.fields["state"].widget.choices = [
            ("", "not back"),
            *ServiceState.choices,
            ("all", "all"),
        ]
        return form


@dataclass(frozen=True)
class Chapter:
    """One line of a device's story."""

    at: datetime
    what: str
    fault: Finding | None = None
    event: ServiceEvent | None = None
    device: str = ""


def story_context(viewer: Viewer, device_id: str) -> dict[str, Any]:
    """For `health/_service.html` and `health/_story.html`."""
    told = story(viewer, device_id)
    context = {"story": told, "chapters": _chapters(told), "record": told.service}
    return context | (_guard_context(viewer, told.service) if told.service else {})


def _chapters(told: Story) -> list[Chapter]:
    """Newest first."""
    events = told.service.events if told.service else []
    chapters = [Chapter(each.at, each.what, event=each) for each in events]
    chapters += [Chapter(each.gone_at, "left", device=each.name) for each in told.former]
    for fault in told.faults:
        chapters.append(Chapter(fault.onset, "fault", fault))
        chapters += [Chapter(fault.closed_at, "cleared", fault)] if fault.closed_at else []
    return sorted(chapters, key=lambda chapter: chapter.at, reverse=True)


def _guard_context(viewer: Viewer, record: ServiceRecord) -> dict[str, Any]:
    cluster = models.Cluster.objects.get(name=record.cluster)
    context: dict[str, Any] = {"may_operate": viewer.can(Role.OPERATOR, cluster.pk)}
    context["no_writes"] = why_no_writes(cluster)
    if not record.guard:
        return context
    context["command"] = commands(record.guard.kind, record.id, record.node or "").apply
    if record.guard.kind == CORDON:
        beside = models.Device.objects.filter(
            cluster=cluster, node=record.node, slots__healthy=True
        )
        beside = beside.filter(resource=record.resource).exclude(pk=record.device_id)
        context["neighbours"] = beside.distinct().count()
        with suppress(NotFound):
            context["drain"], _ = simulation(viewer, record.guard.simulation or "")
    return context


class ServiceForm(VersionedForm):
    state = forms.ChoiceField(choices=ServiceState.choices)
    note = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="Every team in the cluster can read the note and the ticket's link.",
    )
    ticket = forms.CharField(
        required=False, help_text="A link, such as https://tickets.example.com/OPS-12."
    )
    replacement = forms.CharField(
        required=False,
        help_text="If another device has taken its place, and Slotboard has not noticed: its name.",
    )


def _initial(record: ServiceRecord | None) -> dict[str, Any]:
    ongoing = record and record.state != ServiceState.BACK
    return {
        "state": NEXT_STATE.get(record.state if record else "", ServiceState.OUT_OF_SERVICE),
        "note": "",
        "ticket": record.ticket if record and ongoing else "",
        "version": record.version if record else 0,
    }


def mark(request: ViewerRequest, id: str) -> HttpResponse:
    viewer = request.viewer
    device = stored_device(viewer, latest_in_place(stored_device(viewer, id).pk))
    require(viewer, Role.OPERATOR, device.cluster_id)
    record = story(viewer, device.pk).service
    form = ServiceForm(request.POST or None, initial=_initial(record))
    if isinstance(device, models.Device):
        del form.fields["replacement"]
    context: dict[str, Any] = {"device": device, "record": record, "form": form}
    if form.is_valid():
        with refusals_on(form):
            try:
                pk, warnings = records.mark(viewer, device.pk, **form.cleaned_data)
            except PreconditionFailed as refusal:
                context["conflict"] = form.rebase(refusal, _initial(record))
            else:
                for warning in warnings:
                    messages.warning(request, warning)
                return redirect("device", SERVICE_RECORDS.get(viewer, pk).device_id)
    return render(request, "health/mark.html", context, status=400 if form.errors else 200)


@require_POST
def keep_off(request: ViewerRequest, id: str) -> HttpResponse:
    try:
        (guards.lift if request.POST.get("action") == "undo" else guards.apply)(request.viewer, id)
    except (Conflict, Unavailable) as refusal:
        messages.error(request, refusal.detail)
    return redirect("device", SERVICE_RECORDS.get(request.viewer, id).device_id)


@require_safe
def taint_rule(request: ViewerRequest, id: str) -> HttpResponse:
    if (manifest := guards.export(request.viewer, id).manifest) is None:
        raise NotFound("No DeviceTaintRule can name this device.")
    return yaml_response(rule_name(id), manifest)
