"""Lending quota to a team, and ending a loan early."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from devices.access import require
from devices.access.teams import team_names
from devices.models import Role
from devices.teams.queries.listings import TEAMS, Team
from devices.teams.queries.loans import LOANS
from devices.teams.services import loans
from frontend.forms import TimeField, refusals_on
from frontend.middleware import ViewerRequest


class LoanForm(forms.Form):
    resource = forms.ChoiceField(label="Limit")
    amount = forms.IntegerField(label="Extra amount", min_value=1)
    since = TimeField(label="Start", required=False)
    until = TimeField(label="End", help_text="A date alone is the start of that day.")
    lender = forms.ChoiceField(
        label="Taken from", required=False, help_text="Its limit is that much lower meanwhile."
    )
    note = forms.CharField(required=False)

    def __init__(self, request: ViewerRequest, team: Team) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        others = ((name, name) for name in team_names(request.viewer) if name != team.name)
        self.fields["lender"].choices = [("", "Nobody"), *others]  # type: ignore[attr-defined]
        limits = [(name, f"{name}, now {count}") for name, count in team.limits.items()]
        self.fields["resource"].choices = limits  # type: ignore[attr-defined]
        zone = timezone.get_current_timezone_name()
        self.fields["since"].help_text = f"Empty is now. Times are in {zone}."


def add(request: ViewerRequest, name: str) -> HttpResponse:
    team = TEAMS.get(request.viewer, name)
    require(request.viewer, Role.ADMINISTRATOR)
    form = LoanForm(request, team)
    if form.is_valid():
        with refusals_on(form):
            loans.lend(request.viewer, team=name, **form.cleaned_data)
            return redirect("team", name)
    status = 400 if form.errors else 200
    return render(request, "teams/loan.html", {"form": form, "name": name}, status=status)


@require_POST
def end(request: ViewerRequest, id: str) -> HttpResponse:
    loan = LOANS.get(request.viewer, id)
    loans.end(request.viewer, id)
    messages.success(request, f"Ended the loan of {loan.amount} {loan.resource} to {loan.team}.")
    return redirect(reverse("team", args=[loan.team], query={"tab": "loans"}))
