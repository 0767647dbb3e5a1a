"""Teams, one team's usage, and device-hours."""

from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from devices.access.teams import team_names
from devices.core.reading import Reading
from devices.errors import Invalid, NotFound
from devices.models import Role
from devices.teams.queries import usage_history
from devices.teams.queries.charges import CHARGES, RESERVATIONS, by_namespace
from devices.teams.queries.listings import TEAMS, Team
from devices.teams.queries.usage_history import Period
from frontend import usage_chart
from frontend.middleware import ViewerRequest
from frontend.tables import FilterForm, page_of, paginate, refused_filters
from frontend.views.base import InventoryPage, ListPage

PERIODS = {"": timedelta(days=1), "week": timedelta(days=7), "month": timedelta(days=30)}
MAX_GUARDS = 20
TIME = {"placeholder": "YYYY-MM-DD hh:mm"}


class Teams(ListPage):
    template_name = "teams/list.html"
    parts = {"table": "teams/_table.html"}
    topics = ["teams"]
    listing = TEAMS
    offered = ("q", "namespace")

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"may_edit": self.viewer.can(Role.ADMINISTRATOR)}


class TeamPage(InventoryPage):
    template_name = "teams/team.html"
    parts = {name: f"teams/_{name}.html" for name in ("heading", "limits", "tab")}
    topics = ["teams"]

    def get_context(self) -> dict[str, Any]:
        team = TEAMS.get(self.viewer, self.kwargs["name"])
        tabs = {"pods": self._pods, "history": self._history, "reservations": self._reservations}
        tab = self.request.GET.get("tab", "")
        unguarded = [guard for guard in team.guards if guard.problem]
        return super().get_context() | {
            "team": team,
            "tab": tab if tab in tabs else "namespaces",
            "unguarded": unguarded[:MAX_GUARDS],
            "more_unguarded": max(len(unguarded) - MAX_GUARDS, 0),
            "may_edit": self.viewer.can(Role.ADMINISTRATOR),
            **tabs.get(tab, self._namespaces)(team),
        }

    def _namespaces(self, team: Team) -> dict[str, Any]:
        usage: dict[tuple[str, str], list[Any]] = {(n.cluster, n.name): [] for n in team.namespaces}
        for row in by_namespace(self.viewer, team.name):
            usage.setdefault((row.cluster, row.namespace), []).append(row)
        return {
            "page": paginate(self.request, list(usage.items())),
            "children": TEAMS.among(self.viewer, team.children),
        }

    def _pods(self, team: Team) -> dict[str, Any]:
        params = self.request.GET.dict() | {"team": team.name}
        params.pop("sort", None)
        return {"page": page_of(self.request, CHARGES, params=params)}

    def _history(self, team: Team) -> dict[str, Any]:
        now = timezone.now()
        period = Period(now - PERIODS.get(self.request.GET.get("period", ""), PERIODS[""]), now)
        charts = [
            usage_chart.draw(series, team.limits.get(series.resource), period)
            for series in usage_history.over_time(self.viewer, team.name, period)
        ]
        shown = [chart for chart in charts if chart.peak or chart.limit is not None]
        return {"charts": shown, "period": period}

    def _reservations(self, team: Team) -> dict[str, Any]:
        team_id = TEAMS.record(Reading(self.viewer), team.name).pk
        return {
            "page": page_of(self.request, RESERVATIONS, params={"team": team.name}),
            "may_release": self.viewer.can_in_team(Role.OPERATOR, team_id),
        }


class HourFilters(FilterForm):
    team = forms.CharField()
    since = forms.CharField(widget=forms.TextInput(TIME))
    until = forms.CharField(widget=forms.TextInput(TIME), label="Before")


def device_hours(request: ViewerRequest) -> HttpResponse:
    try:
        rows = usage_history.device_hours(request.viewer, request.GET)
    except (Invalid, NotFound) as error:
        refusal = error if isinstance(error, Invalid) else Invalid(fields={"team": error.detail})
        return refused_filters(request, "teams/hours.html", HourFilters(request.GET), refusal)
    context = {
        "teams": set(team_names(request.viewer)),
        "marked": any(row.gaps or row.uncertain_hours for row in rows),
        "form": HourFilters(request.GET),
        "period": usage_history.period_in(request.GET),
        "page": paginate(request, rows),
    }
    return render(request, "teams/hours.html", context)
