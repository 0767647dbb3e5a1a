"""GPUs that are held but idle, and the form that says where their metrics are."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac

from devices.clusters.services import admin as cluster_admin
from devices.core.reading import Reading
from devices.errors import PreconditionFailed
from devices.fleet.queries.devices import Device
from devices.fleet.queries.utilisation import Utilisation, problems
from devices.models import Prometheus, Role
from devices.utilisation.queries import IDLE_GPUS, TOPIC, idle_by_team
from devices.utilisation.rules import IDLE_BELOW
from devices.utilisation.services import prometheus
from frontend.forms import VersionedForm, refusals_on
from frontend.middleware import ViewerRequest
from frontend.tables import FilterForm
from frontend.views.base import ListPage

# Otherwise browsers fill in the user's own Slotboard password, which would go to Prometheus.
SECRET_INPUT = forms.PasswordInput({"autocomplete": "new-password"})


def by_slot(devices: Iterable[Device]) -> dict[str, Utilisation]:
    """By the ids under which one node's kubelet gives these devices to pods."""
    return {slot.name: d.utilisation for d in devices if d.utilisation for slot in d.slots}


class IdleGpus(ListPage):
    template_name = "utilisation/idle.html"
    parts = {"idle": "utilisation/_idle.html"}
    topics = [TOPIC, "slots"]
    listing = IDLE_GPUS
    offered = ("team", "pod", "device", "hours")

    def get_context(self) -> dict[str, Any]:
        context, reading = super().get_context(), Reading(self.viewer)
        by_name = {reading.cluster_names[pk]: text for pk, text in problems(reading).items()}
        shown = [cluster.name for cluster in context["clusters"]]
        return context | {
            "teams": idle_by_team(self.viewer, self.request.GET),
            "problems": [(name, by_name[name]) for name in shown if by_name.get(name)],
            "measured": any(by_name.get(name) == "" for name in shown),
            "unconnected": [name for name in shown if name not in by_name],
            "administers_all": self.viewer.can(Role.ADMINISTRATOR),
            "demo": any(cluster.demo for cluster in context["clusters"]),
            "idle_below": IDLE_BELOW,
        }

    def get_form(self) -> FilterForm:
        form = super().get_form()
        form.fields["hours"].label = "Hours idle, at least"
        return form


class PrometheusForm(VersionedForm):
    url = forms.CharField(
        label="URL", help_text="The address of Prometheus, or of anything with its query API."
    )
    token = forms.CharField(label="Bearer token", required=False, widget=SECRET_INPUT)
    username = forms.CharField(label="Or a user name", required=False)
    password = forms.CharField(
        required=False,
        strip=False,
        widget=SECRET_INPUT,
        help_text="A token or password is stored encrypted, and never shown again.",
    )
    labels = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2, "placeholder": "cluster=edge"}),
        help_text="If it holds several clusters' metrics, this one's labels, one on each line.",
    )
    ca_certificate = forms.CharField(
        label="CA certificate",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="As PEM, if the system does not trust its certificate.",
    )
    by_line = ("labels",)

    def clean_labels(self) -> dict[str, str]:
        lines = filter(str.strip, self.cleaned_data["labels"].splitlines())
        pairs = [line.partition("=") for line in lines]
        if not all(value.strip() for _, _, value in pairs):
            raise forms.ValidationError("Write each as name=value.")
        return {name.strip(): value.strip().strip('"') for name, _, value in pairs}


def connect(request: ViewerRequest, name: str) -> HttpResponse:
    cluster = cluster_admin.managed(request.viewer, name, everywhere=True)
    if request.POST.get("action") == "disconnect":
        prometheus.disconnect(request.viewer, name)
        messages.success(request, "Prometheus is disconnected.")
        return redirect("manage-cluster", name)
    stored = Prometheus.objects.filter(cluster=cluster).first() or Prometheus(labels={})
    labels = "\n".join(f"{label}={value}" for label, value in stored.labels.items())
    initial = {"url": stored.url, "labels": labels, "ca_certificate": stored.ca_certificate}
    initial["version"] = salted_hmac("prometheus", repr(initial)).hexdigest()
    form = PrometheusForm(request.POST or None, initial=initial)
    context = {"form": form, "managed": cluster, "has_credential": bool(stored.credential)}
    if form.is_valid() and form.cleaned_data.pop("version") not in ("", initial["version"]):
        refusal = PreconditionFailed("Someone changed these settings in the meantime.")
        context["conflict"] = form.rebase(refusal, initial)
    elif form.is_valid():
        with refusals_on(form):
            prometheus.connect(request.viewer, name, **form.cleaned_data)
            return redirect("manage-cluster", name)
    return render(request, "utilisation/connect.html", context)
