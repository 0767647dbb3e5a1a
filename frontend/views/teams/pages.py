"""Teams, and one team's usage."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from devices.chargeback.queries.hours import gpus_of_team
from devices.core.reading import Reading
from devices.core.times import Period
from devices.models import Role
from devices.teams.queries import usage_history
from devices.teams.queries.charges import CHARGES, RESERVATIONS, by_namespace
from devices.teams.queries.listings import TEAMS, Team
from devices.teams.queries.loans import LOANS
from frontend import charts
from frontend.tables import page_of, paginate
from frontend.views.base import InventoryPage, ListPage
from frontend.views.overview.fleet import trend_charts

PERIODS = {"": timedelta(days=1), "week": timedelta(days=7), "month": timedelta(days=30)}
MAX_GUARDS = 20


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
    topics = ["teams", "trends"]

    def get_context(self) -> dict[str, Any]:
        team = TEAMS.get(self.viewer, self.kwargs["name"])
        tabs = {
            "pods": self._pods,
            "trends": self._trends,
            "history": self._history,
            "reservations": self._reservations,
            "loans": self._loans,
        }
        tab = self.request.GET.get("tab", "")
        unguarded = [guard for guard in team.guards if guard.problem and team.limited]
        return super().get_context() | {
            "team": team,
            "tab": tab if tab in tabs else "namespaces",
            "gpus": gpus_of_team(self.viewer, team.name),
            "loans": LOANS.page(self.viewer, {"team": team.name, "ended": "false"}).results,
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

    def _trends(self, team: Team) -> dict[str, Any]:
        return trend_charts(self.viewer, self.request.GET.dict() | {"team": team.name})

    def _loans(self, team: Team) -> dict[str, Any]:
        return {"page": page_of(self.request, LOANS, params={"team": team.name})}

    def _history(self, team: Team) -> dict[str, Any]:
        now = timezone.now()
        period = Period(now - PERIODS.get(self.request.GET.get("period", ""), PERIODS[""]), now)
        limits = {tally.resource: tally.limit for tally in team.tallies}
        drawn = [
            charts.of_usage(series, limits.get(series.resource), period)
            for series in usage_history.over_time(self.viewer, team.name, period)
        ]
        shown = [chart for chart in drawn if chart.peak or chart.limit is not None]
        return {"charts": shown, "period": period}

    def _reservations(self, team: Team) -> dict[str, Any]:
        team_id = TEAMS.record(Reading(self.viewer), team.name).pk
        return {
            "page": page_of(self.request, RESERVATIONS, params={"team": team.name}),
            "may_release": self.viewer.can_in_team(Role.OPERATOR, team_id),
        }
