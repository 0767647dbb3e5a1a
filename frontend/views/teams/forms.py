"""Adding, editing and deleting a team, and releasing its reservations."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from devices.access import require
from devices.access.teams import team_names
from devices.core.reading import Reading
from devices.errors import Conflict, PreconditionFailed
from devices.models import Mode, Role
from devices.teams.queries.charges import RESERVATIONS
from devices.teams.queries.listings import TEAMS
from devices.teams.services import edits as teams
from devices.teams.services import reservations
from frontend.forms import VersionedForm, refusals_on
from frontend.middleware import ViewerRequest

LIMIT = re.compile(r"([^\s:=]+)[\s:=]+([0-9]{1,20})")
MODES = [
    (Mode.ENFORCE, "Enforce: refuse a pod that would exceed a limit"),
    (Mode.WARN, "Warn: admit it, and tell whoever created it"),
    (Mode.OFF, "Off: only count"),
]


def _lines_field(placeholder: str, help_text: str) -> forms.CharField:
    widget = forms.Textarea({"rows": 5, "placeholder": placeholder, "spellcheck": "false"})
    return forms.CharField(required=False, widget=widget, help_text=help_text)


class TeamForm(VersionedForm):
    name = forms.CharField()
    parent = forms.ChoiceField(
        label="Organisation",
        required=False,
        help_text="A team whose limits also apply to this one.",
    )
    namespaces = _lines_field(
        "cluster/namespace", "One on each line. With a single cluster, the namespace alone will do."
    )
    limits = _lines_field(
        "nvidia.com/gpu: 8\nakri.sh/*: 4\npinned-cpus: 64",
        "One on each line; * matches any text. What is not named has no limit. "
        "Lowering a limit evicts nothing.",
    )
    mode = forms.ChoiceField(choices=MODES, initial=Mode.ENFORCE, widget=forms.RadioSelect)
    by_line = ("namespaces", "limits")

    def __init__(self, request: ViewerRequest, initial: dict[str, Any] | None = None) -> None:
        super().__init__(request.POST if request.method == "POST" else None, initial=initial)
        self._clusters = list(Reading(request.viewer).cluster_names.values())
        others = [name for name in team_names(request.viewer) if name != self.initial.get("name")]
        choices = [("", "None"), *((name, name) for name in others)]
        self.fields["parent"].choices = choices  # type: ignore[attr-defined]
        self.fields["name"].disabled = initial is not None

    def clean_parent(self) -> str | None:
        return self.cleaned_data["parent"] or None

    def clean_namespaces(self) -> list[tuple[str, str]]:
        places = []
        for line in self._lines("namespaces"):
            cluster, slash, name = line.rpartition("/")
            if not slash and len(self._clusters) != 1:
                raise forms.ValidationError(f"Say which cluster {line} is in: cluster/{line}.")
            places.append((cluster.strip() if slash else self._clusters[0], name.strip()))
        return places

    def clean_limits(self) -> dict[str, int]:
        limits = {}
        for line in self._lines("limits"):
            if not (match := LIMIT.fullmatch(re.sub("[\"']", "", line))):
                raise forms.ValidationError(f"“{line}” is not a resource and a whole number.")
            if match[1] in limits:
                raise forms.ValidationError(f"{match[1]} is named twice.")
            limits[match[1]] = int(match[2])
        return limits

    def _lines(self, field: str) -> list[str]:
        lines = self.cleaned_data[field].replace("\ufeff", "").splitlines()
        return [line.strip() for line in lines if line.strip()]


def add(request: ViewerRequest) -> HttpResponse:
    require(request.viewer, Role.ADMINISTRATOR)
    form = TeamForm(request)
    if form.is_valid():
        del form.cleaned_data["version"]
        with refusals_on(form):
            team = teams.create(request.viewer, teams.Draft(**form.cleaned_data))
            return redirect("team", team.name)
    return _form_page(request, form, None)


def _initial(request: ViewerRequest, name: str) -> dict[str, Any]:
    team = TEAMS.get(request.viewer, name)
    initial = {field: getattr(team, field) for field in ("name", "parent", "mode", "version")}
    initial["namespaces"] = "\n".join(f"{each.cluster}/{each.name}" for each in team.namespaces)
    initial["limits"] = "\n".join(f"{resource}: {n}" for resource, n in team.limits.items())
    return initial


def edit(request: ViewerRequest, name: str) -> HttpResponse:
    initial = _initial(request, name)
    require(request.viewer, Role.ADMINISTRATOR)
    form = TeamForm(request, initial)
    if form.is_valid():
        with refusals_on(form):
            try:
                teams.update(request.viewer, **form.cleaned_data)
            except PreconditionFailed as refusal:
                conflict = form.rebase(refusal, _initial(request, name))
                return _form_page(request, form, name, conflict=conflict)
            messages.success(request, f"Saved {name}.")
            return redirect("team", name)
    return _form_page(request, form, name)


@require_POST
def delete(request: ViewerRequest, name: str) -> HttpResponse:
    try:
        teams.delete(request.viewer, name, request.POST.get("version"))
    except (Conflict, PreconditionFailed) as refusal:
        messages.error(request, refusal.detail)
        return redirect("team", name)
    messages.success(request, f"Deleted {name}.")
    return redirect("teams")


@require_POST
def release(request: ViewerRequest, id: str) -> HttpResponse:
    reservation = RESERVATIONS.get(request.viewer, id)
    reservations.release(request.viewer, id)
    messages.success(request, f"Released {reservation.key}.")
    return redirect(reverse("team", args=[reservation.team], query={"tab": "reservations"}))


def _form_page(
    request: ViewerRequest, form: TeamForm, name: str | None, **more: Any
) -> HttpResponse:
    status = 400 if form.errors or more else 200
    return render(request, "teams/form.html", {"form": form, "name": name} | more, status=status)
