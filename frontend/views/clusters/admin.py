"""Adding a cluster, and managing one."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from devices.clusters.queries import CLUSTERS
from devices.clusters.rules import MAX_BYTES
from devices.clusters.services import admin as cluster_admin
from devices.errors import Conflict, Invalid
from devices.models import Prometheus, Role
from devices.teams.queries import losses
from devices.utilisation.queries import describe_prometheus
from frontend.forms import refusals_on
from frontend.live import LivePage
from frontend.middleware import ViewerRequest

RECIPE = """\
slotboard manifests access | kubectl apply -f -
TOKEN=$(kubectl -n slotboard create token slotboard-access --duration 2160h)
kubectl config view --minify --flatten > site.yaml
kubectl --kubeconfig site.yaml config unset users
kubectl --kubeconfig site.yaml config set-credentials slotboard --token "$TOKEN"
kubectl --kubeconfig site.yaml config set-context --current --user slotboard"""
SWITCHES: dict[str, dict[str, Any]] = {
    "pause": {"paused": True},
    "resume": {"paused": False},
    "allow-writes": {"allow_writes": True},
    "forbid-writes": {"allow_writes": False},
    "repair-automatically": {"auto_repair": True},
    "repair-on-request": {"auto_repair": False},
}


class SecretArea(forms.Textarea):
    """Never sends back what was typed."""

    def format_value(self, value: Any) -> None:
        return None


class KubeconfigForm(forms.Form):
    file = forms.FileField(label="Kubeconfig file", required=False)
    kubeconfig = forms.CharField(
        label="Or paste it",
        required=False,
        strip=False,
        widget=SecretArea({"rows": 8, "spellcheck": "false", "autocomplete": "off"}),
        help_text="It is stored encrypted and never shown again, not even after a mistake here.",
    )
    context = forms.CharField(
        required=False, help_text="Leave it empty for the file's current context."
    )

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        file, text = given.pop("file", None), given.get("kubeconfig", "")
        if not self.errors and bool(file) == bool(text.strip()):
            raise forms.ValidationError("Either choose a kubeconfig file, or paste one.")
        return given | {"kubeconfig": file.read(MAX_BYTES + 1) if file else text}


class AddForm(KubeconfigForm):
    name = forms.CharField(
        required=False, help_text="For pages and URLs. Leave it empty to use the context's name."
    )
    allow_writes = forms.BooleanField(
        required=False, label="Let repairs, bindings and the scheduler extender write to it"
    )


def add(request: ViewerRequest) -> HttpResponse:
    cluster_admin.require_everywhere(request.viewer)
    form = AddForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            return _tested(request, cluster_admin.add(request.viewer, **form.cleaned_data).name)
    return render(request, "clusters/upload.html", {"form": form, "recipe": RECIPE})


def replace_credential(request: ViewerRequest, name: str) -> HttpResponse:
    cluster = cluster_admin.managed(request.viewer, name, everywhere=True)
    form = KubeconfigForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            cluster_admin.update(request.viewer, name, **form.cleaned_data)
            return _tested(request, name)
    return render(
        request, "clusters/upload.html", {"form": form, "recipe": RECIPE, "managed": cluster}
    )


def _tested(request: ViewerRequest, name: str) -> HttpResponse:
    cluster_admin.start_test(request.viewer, name)
    return redirect("manage-cluster", name)


class Manage(LivePage):
    template_name = "clusters/manage.html"
    fragments = {"settings": "clusters/_settings.html", "test": "clusters/_test.html"}
    topics = ["sources", "jobs", "utilisation"]

    def get_context(self) -> dict[str, Any]:
        cluster = cluster_admin.managed(self.viewer, self.kwargs["name"])
        expiry = cluster.credential_expires_at
        source = Prometheus.objects.filter(cluster=cluster).first()
        test = cluster.jobs.filter(kind=cluster_admin.TEST).order_by("created_at").last()
        if test and test.result and test.result["passed"] and cluster.allow_writes:
            # One from before writes were allowed says nothing about them.
            test = test if any(c["subject"] == "writes" for c in test.result["checks"]) else None
        administers_all = self.viewer.can(Role.ADMINISTRATOR)
        return {
            "losses": losses.of_cluster(cluster) if administers_all else [],
            "writes_forbidden": cluster.writes_forbidden,
            "prometheus": source and describe_prometheus(source, timezone.now()),
            "cluster": CLUSTERS.get(self.viewer, cluster.name),
            "context": cluster.context,
            "administers_all": administers_all,
            "expiring": expiry and expiry - timezone.now() < cluster_admin.WARN_BEFORE,
            "test": test,
        }

    def post(self, request: ViewerRequest, name: str) -> HttpResponse:
        action = request.POST.get("action", "")
        if action == "test":
            return _tested(request, name)
        if action == "remove":
            try:
                cluster_admin.remove(request.viewer, name)
            except Conflict as refusal:
                messages.error(request, refusal.detail)
                return redirect("manage-cluster", name)
            messages.success(request, f"Removed {name}.")
            return redirect("clusters")
        if action not in SWITCHES:
            raise Invalid("There is no such action.")
        cluster_admin.update(request.viewer, name, **SWITCHES[action])
        if action == "allow-writes":
            return _tested(request, name)
        return redirect("manage-cluster", name)
