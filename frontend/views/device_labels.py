"""The form for a device's alias and note."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from devices.errors import PreconditionFailed
from devices.queries.devices import DEVICES
from devices.services import labels
from frontend.forms import overtaken, refusals_on
from frontend.middleware import ViewerRequest


class LabelForm(forms.Form):
    alias = forms.CharField(required=False, help_text="What people call it, such as front left.")
    note = forms.CharField(required=False, widget=forms.Textarea({"rows": 5}))
    version = forms.CharField(widget=forms.HiddenInput)


def edit_label(request: ViewerRequest, id: str) -> HttpResponse:
    device = DEVICES.get(request.viewer, id)
    initial = {"alias": device.alias, "note": device.note, "version": device.label_version}
    form = LabelForm(request.POST or None, initial=initial)
    context: dict[str, Any] = {"device": device, "form": form}
    if form.is_valid():
        with refusals_on(form):
            try:
                labels.relabel(request.viewer, id, **form.cleaned_data)
                return redirect("device", id)
            except PreconditionFailed as refusal:
                context |= overtaken(form, refusal)
    return render(request, "devices/label.html", context, status=400 if form.errors else 200)
