"""The form for a device's alias and note."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from devices.errors import PreconditionFailed
from devices.fleet import services as labels
from devices.fleet.queries.devices import DEVICES, Device
from frontend.forms import VersionedForm, refusals_on
from frontend.middleware import ViewerRequest


class LabelForm(VersionedForm):
    alias = forms.CharField(required=False, help_text="What people call it, such as front left.")
    note = forms.CharField(required=False, widget=forms.Textarea({"rows": 5}))


def _initial(device: Device) -> dict[str, Any]:
    return {"alias": device.alias, "note": device.note, "version": device.label_version}


def edit_label(request: ViewerRequest, id: str) -> HttpResponse:
    device = DEVICES.get(request.viewer, id)
    form = LabelForm(request.POST or None, initial=_initial(device))
    context: dict[str, Any] = {"device": device, "form": form}
    if form.is_valid():
        with refusals_on(form):
            try:
                for warning in labels.relabel(request.viewer, id, **form.cleaned_data):
                    messages.warning(request, f"Saved. {warning}")
                return redirect("device", id)
            except PreconditionFailed as refusal:
                current = _initial(DEVICES.get(request.viewer, id))
                context["conflict"] = form.rebase(refusal, current)
    return render(request, "devices/label.html", context, status=400 if form.errors else 200)
