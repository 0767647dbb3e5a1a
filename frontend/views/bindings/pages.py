"""Bindings: the list, one binding, and what can be done with it."""

from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from devices.bindings.queries.listings import BINDINGS
from devices.bindings.queries.robots import grid_of
from devices.bindings.services import edits
from devices.bindings.services.preview import exported_patch
from devices.core.reading import Reading
from devices.core.writes import why_no_writes
from devices.errors import Conflict, Invalid, PreconditionFailed, Unavailable
from devices.files.rules.documents import MAX_BYTES
from devices.files.services import transfer
from devices.models import Role
from devices.text.documents import decoded
from frontend.forms import refusals_on
from frontend.middleware import ViewerRequest
from frontend.tables import yaml_response
from frontend.views.base import InventoryPage, ListPage

MOST_KEPT = 1 << 20  # bytes; Django takes a form's fields only up to 2.5 MiB


class Bindings(ListPage):
    template_name = "bindings/list.html"
    parts = {"bindings": "bindings/_list.html"}
    topics = ["bindings"]
    listing = BINDINGS
    offered = ("q", "namespace", "state")

    def get_context(self) -> dict[str, Any]:
        may_bind = any(scope.role >= Role.OPERATOR for scope in self.viewer.scopes)
        return super().get_context() | {"may_bind": may_bind}


class BindingPage(InventoryPage):
    template_name = "bindings/binding.html"
    parts = {"binding": "bindings/_binding.html"}
    topics = ["binding:{id}", "configurations"]

    def get_context(self) -> dict[str, Any]:
        reading = Reading(self.viewer)
        row = BINDINGS.record(reading, self.kwargs["id"])
        return super().get_context() | {
            "binding": BINDINGS.describe(reading, [row])[0],
            "grid": grid_of(reading, row),
            "may_edit": self.viewer.can(Role.OPERATOR, row.cluster_id, row.namespace),
            "no_apply": why_no_writes(row.cluster),
        }


@require_POST
def apply(request: ViewerRequest, id: str) -> HttpResponse:
    binding = edits.editable(request.viewer, id)
    try:
        edits.expect(binding, request.POST.get("version"))
        edits.apply(request.viewer, binding, force="force" in request.POST)
    except (Conflict, PreconditionFailed) as refusal:
        messages.error(request, refusal.detail)
    return redirect("binding", id)


@require_POST
def delete(request: ViewerRequest, id: str) -> HttpResponse:
    binding = edits.editable(request.viewer, id)
    try:
        edits.delete(request.viewer, binding, orphan="orphan" in request.POST)
    except Conflict as refusal:
        messages.error(request, refusal.detail)
        return redirect("binding", id)
    if binding.written and "orphan" not in request.POST:
        messages.success(request, f"Taking {binding} out of {binding.workload}, then deleting it.")
    else:
        messages.success(request, f"Deleted {binding}. {binding.workload} was left as it is.")
    return redirect("bindings")


def patch(request: ViewerRequest, id: str) -> HttpResponse:
    binding = BINDINGS.record(Reading(request.viewer), id)
    if "download" in request.GET:
        return yaml_response(f"{binding.name}-patch", exported_patch(binding))
    context: dict[str, Any] = {"binding": binding}
    try:
        context["patch"] = exported_patch(binding)
    except (Conflict, Unavailable) as refusal:
        context["refusal"] = refusal.detail
    return render(request, "bindings/patch.html", context)


def export(request: ViewerRequest) -> HttpResponse:
    return yaml_response("bindings", transfer.export_bindings(request.viewer, request.GET))


class ImportForm(forms.Form):
    file = forms.FileField(required=False)
    text = forms.CharField(label="Or paste it", required=False, strip=False, widget=forms.Textarea)
    from_file = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def clean(self) -> None:
        file, text = self.cleaned_data.get("file"), self.cleaned_data.get("text", "")
        if file and self.cleaned_data["from_file"]:  # A corrected file replaces the last one.
            text = ""
        if bool(file) == bool(text.strip()):
            raise forms.ValidationError("Choose a file, or paste its text.")
        self.source: str | bytes = file.read(MAX_BYTES + 1) if file else text

    def keep_file(self) -> None:
        """No page can choose a file for its reader, so the next one has the file's text."""
        if isinstance(self.source, str):
            return
        self.data = {}  # An earlier file's text must not stand in for this one.
        if len(self.source) <= MOST_KEPT:
            with suppress(Invalid):
                self.data = {"text": decoded(self.source), "from_file": "True"}


def import_documents(request: ViewerRequest) -> HttpResponse:
    form, outcome = ImportForm(request.POST or None, request.FILES or None), None
    if form.is_valid():
        dry_run = "check" in request.POST
        with refusals_on(form):
            outcome = transfer.import_documents(request.viewer, form.source, dry_run=dry_run)
        if outcome and not dry_run:
            counts = f"{len(outcome.changed)} changed, {len(outcome.unchanged)} unchanged"
            messages.success(request, f"Imported: {counts}.")
            for warning in outcome.warnings:
                messages.warning(request, warning)
            return redirect("bindings")
        form.keep_file()
    context = {"form": form, "outcome": outcome}
    return render(request, "bindings/import.html", context, status=400 if form.errors else 200)
