from typing import Any

from devices.core.reading import Reading
from devices.fleet.queries.workloads import WORKLOADS
from devices.overview.queries.fleet_map import fleet_map
from devices.overview.queries.totals import overview
from devices.teams.queries.listings import TEAMS
from devices.trends.queries.series import trends
from devices.waiting.queries.listings import WAITING
from frontend import charts
from frontend.tables import COUNT_AHEAD
from frontend.views.base import InventoryPage
from frontend.views.findings import headlines

SHOWN = 10


class Overview(InventoryPage):
    """It opens with their own work for those whose roles cover only teams or namespaces."""

    template_name = "overview/page.html"
    parts = {
        "own": "overview/_own.html",
        "findings": "overview/_attention.html",
        "gpus": "overview/_gpus.html",
        "map": "overview/_map.html",
        "trend": "overview/_trend.html",
        "resources": "overview/_resources.html",
        "clusters": "overview/_clusters.html",
    }

    @property
    def is_personal(self) -> bool:
        scopes = self.viewer.scopes
        return bool(scopes or self.viewer.teams) and all(scope.namespace for scope in scopes)

    def get_topics(self) -> list[str]:
        own = ["workloads", "teams"] if self.is_personal else []
        return [*super().get_topics(), "nodes", "slots", "findings", "waiting", "trends", *own]

    def get_context(self) -> dict[str, Any]:
        name = self.request.GET.get("cluster")
        cluster = {"cluster": name} if name else {}
        totals = overview(self.viewer, self.request.GET)
        context = super().get_context() | headlines(self.viewer, cluster)
        context |= {
            "overview": totals,
            "others": [total for total in totals.resources if not total.gpu],
            "map": fleet_map(self.viewer, cluster, brief=True),
            "chart": totals.gpus
            and charts.of_trend(trends(self.viewer, cluster, by_model=False)[0]),
        }
        return context | ({"own": self._own(cluster)} if self.is_personal else self._waits(cluster))

    def _waits(self, cluster: dict[str, str]) -> dict[str, Any]:
        longest = WAITING.page(self.viewer, cluster, limit=1).results
        count = WAITING.matching(Reading(self.viewer), cluster)[: COUNT_AHEAD + 1].count()
        return {
            "longest_wait": next(iter(longest), None),
            "waiting": min(count, COUNT_AHEAD),
            "more_waiting": count > COUNT_AHEAD,
        }

    def _own(self, cluster: dict[str, str]) -> dict[str, Any]:
        teams = TEAMS.page(self.viewer, cluster, limit=SHOWN).results
        tallies = {name: own for team in teams for name, own in team.inherited.items()}
        tallies = {team.name: team.tallies for team in teams} | tallies
        stale = any(team.stale for team in teams)
        with_devices = cluster | {"devices": "true"}
        return {
            "waits": WAITING.page(self.viewer, cluster, limit=SHOWN).results,
            "workloads": WORKLOADS.page(self.viewer, with_devices, limit=SHOWN).results,
            "limits": [
                (name, tally, None if stale else max(tally.limit - tally.used, 0))
                for name, own in tallies.items()
                for tally in own
                if tally.limit is not None
            ],
        }
