"""Device-hours, monthly statements and rates."""

from datetime import UTC
from operator import attrgetter
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from devices.access import require
from devices.access.teams import team_names
from devices.chargeback.queries import hours, statements
from devices.chargeback.queries.rates import RATES, PriceList
from devices.chargeback.services import rates
from devices.chunks import grouped
from devices.core.reading import Reading
from devices.core.times import period_in
from devices.errors import Conflict, Invalid, NotFound
from devices.fleet.queries.gpus import known_models
from devices.models import Role
from frontend.forms import TimeField, refusals_on
from frontend.middleware import ViewerRequest
from frontend.tables import FilterForm, offer, page_of, paginate, refused_filters
from frontend.views.base import InventoryPage


class HourFilters(FilterForm):
    team = forms.CharField()
    model = forms.CharField()
    since = TimeField()
    until = TimeField(label="Before")
    unowned = forms.ChoiceField(label="Of", choices=[("", "teams"), ("true", "no team")])


def device_hours(request: ViewerRequest) -> HttpResponse:
    form = HourFilters(request.GET)
    offer(form, "model", known_models(Reading(request.viewer)))
    if not request.viewer.can(Role.VIEWER):
        del form.fields["unowned"]
    try:
        rows = hours.device_hours(request.viewer, request.GET)
    except (Invalid, NotFound) as error:
        refusal = error if isinstance(error, Invalid) else Invalid(fields={"team": error.detail})
        return refused_filters(request, "chargeback/hours.html", form, refusal)
    context = {
        "teams": set(team_names(request.viewer)),
        "marked": any(row.gaps or row.uncertain_hours for row in rows),
        "currency": settings.CURRENCY,
        "form": form,
        "period": period_in(request.GET),
        "page": paginate(request, rows),
    }
    return render(request, "chargeback/hours.html", context)


class StatementPage(InventoryPage):
    """Without a month in its address, it shows the present one."""

    template_name = "chargeback/statement.html"
    parts = {"statement": "chargeback/_statement.html"}
    topics = [rates.TOPIC]

    def get_context(self) -> dict[str, Any]:
        month = self.kwargs.get("month") or f"{timezone.now():%Y-%m}"
        team = self.request.GET.get("team", "")
        drawn = statements.statement(self.viewer, month, team)
        # Lines by organisation and team. Those of no organisation are by payer instead.
        parts = {
            name: [
                (own, statements.total_of("", own))
                for own in grouped(lines, attrgetter("payer", "team")).values()
            ]
            for name, lines in grouped(drawn.lines, attrgetter("organisation")).items()
        }
        rest = [line for line in drawn.lines if not line.team]
        sections = [*drawn.organisations, *[statements.total_of("", rest)] * bool(rest)]
        months = [each.month for each in statements.months()]
        return super().get_context() | {
            "statement": drawn,
            "sections": [(total, parts[total.name]) for total in sections],
            "whole_fleet": self.viewer.can(Role.VIEWER) and not team,
            "running": drawn.month == months[0],
            "earlier": next((each for each in months if each < drawn.month), ""),
            "later": next((each for each in reversed(months) if each > drawn.month), ""),
            "teams": set(team_names(self.viewer)),
            "may_edit": self.viewer.can(Role.ADMINISTRATOR),
        }


@require_POST
def close(request: ViewerRequest, month: str, *, reopen: bool = False) -> HttpResponse:
    try:
        (rates.reopen if reopen else rates.close)(request.viewer, month)
    except Conflict as refusal:
        messages.error(request, refusal.detail)
    return redirect("statement", month)


class RateForm(forms.Form):
    model = forms.CharField(widget=forms.TextInput({"list": "models", "autocomplete": "off"}))
    per_hour = forms.CharField(
        label=f"Price of a whole GPU for an hour, in {settings.CURRENCY}",
        widget=forms.TextInput({"inputmode": "decimal", "placeholder": "2.40"}),
    )
    since = TimeField(
        label="Start",
        required=False,
        zone=UTC,
        help_text="In UTC, as months are. Empty is now. Earlier hours keep their rate.",
    )


class Rates(InventoryPage):
    template_name = "chargeback/rates.html"
    parts = {"rates": "chargeback/_rates.html"}
    topics = [rates.TOPIC]

    def get_context(self) -> dict[str, Any]:
        reading, prices = Reading(self.viewer), PriceList()
        models = known_models(reading)
        return super().get_context() | {
            "page": page_of(self.request, RATES, params={}),
            "models": models,
            "unpriced": [model for model in models if prices.at(model, reading.now) is None],
            "now": reading.now,
            "may_edit": self.viewer.can(Role.ADMINISTRATOR),
        }

    def get_page_context(self) -> dict[str, Any]:
        posted = self.request.method == "POST"
        return {"form": self._form if posted else RateForm(initial=self.request.GET.dict())}

    def post(self, request: HttpRequest) -> HttpResponse:
        require(self.viewer, Role.ADMINISTRATOR)
        self._form = RateForm(request.POST)
        if self._form.is_valid():
            with refusals_on(self._form):
                rate = rates.add(self.viewer, **self._form.cleaned_data)
                messages.success(request, f"Set the rate of {rate}.")
                if doubt := rates.Models().doubt_about(rate.model):
                    messages.warning(request, doubt)
                return redirect("rates")
        response = self.get(request)
        response.status_code = 400
        return response


@require_POST
def delete_rate(request: ViewerRequest, id: str) -> HttpResponse:
    try:
        rates.delete(request.viewer, id)
    except Conflict as refusal:
        messages.error(request, refusal.detail)
    return redirect("rates")
