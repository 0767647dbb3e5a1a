"""The binding form's second step: from one robot's devices to a binding for all of them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from msgspec.structs import replace

from devices.bindings.rules.intent import Draft, Reference, Target
from devices.clusters.queries import CLUSTERS
from devices.configurations.services.fleets import Fleet
from devices.errors import Invalid
from devices.text.wording import several
from devices.text.writing import is_storable
from frontend.forms import refusals_on
from frontend.middleware import ViewerRequest

ROLE = "role."  # starts a query parameter whose value is that role's device


class FleetForm(forms.Form):
    node_selector = forms.CharField(
        required=False, help_text="The labels that all the robots have, such as robot-model=rover."
    )
    clusters = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple)
    prefix = forms.CharField(max_length=48, help_text="Starts the Configurations' names.")  # type: ignore[assignment]
    reason = forms.CharField(required=False, max_length=500, help_text="For the audit log.")

    def __init__(self, data: Any, clusters: list[str]) -> None:
        super().__init__(data)
        self.fields["clusters"].choices = [(name, name) for name in clusters]  # type: ignore[attr-defined]
        self.fields["node_selector"].widget.attrs["class"] = "mono"


def address_of(draft: Draft) -> str:
    """The first step's choices are in the address, so Back and reloading lose none."""
    workload = draft.workload
    query = {"name": draft.name, "container": workload.container, "selector": draft.node_selector}
    query |= {ROLE + role: wanted.device for role, wanted in draft.roles.items()}
    path = [draft.cluster, draft.namespace, workload.kind, workload.name]
    return f"{reverse('binding-fleet', args=path)}?{urlencode(query)}"


def bind_fleet(
    request: ViewerRequest, cluster: str, namespace: str, kind: str, name: str
) -> HttpResponse:
    query, action = request.GET.dict(), request.POST.get("action", "preview")
    if not is_storable([query, cluster, namespace, name]):
        raise Invalid("The address contains a NUL character.")
    roles = {k.removeprefix(ROLE): Reference(v) for k, v in query.items() if k.startswith(ROLE)}
    target = Target(kind, name, query.get("container", ""))
    draft = Draft(query.get("name", name), cluster, namespace, target, roles=roles)
    first = {"node_selector": query.get("selector"), "clusters": [cluster], "prefix": draft.name}
    form = FleetForm(request.POST or first, [each.name for each in CLUSTERS.each(request.viewer)])
    context = {"form": form, "draft": draft, "exporting": action == "export"}
    if form.is_valid():
        typed = dict(form.cleaned_data)
        draft = replace(draft, node_selector=typed["node_selector"])
        context["name_clusters"] = typed["clusters"] != [cluster]
        with refusals_on(form):
            fleet = Fleet(request.viewer, draft, typed["clusters"], typed["prefix"])
            context["plan"] = fleet.plan()
            if action == "create":
                saved = fleet.create(typed["reason"])
                where = several(len(saved), "cluster")
                messages.success(request, f"Bound in {where}. Akri now looks for the devices.")
                return redirect("binding", saved[0].pk)
    status = 400 if request.POST and form.errors else 200
    return render(request, "bindings/fleet.html", context, status=status)
