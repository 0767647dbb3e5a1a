"""The fleet's map, and its trends."""

from collections.abc import Collection
from typing import Any

from django import forms

from devices.access import Viewer
from devices.access.teams import team_names
from devices.core.listing import Params
from devices.overview.queries.fleet_map import MapFilters, fleet_map
from devices.trends.queries.series import trends
from devices.trends.rules import DEFAULT_SPAN, SPANS
from frontend import charts
from frontend.tables import FilterForm, filter_bar, offer
from frontend.views.base import FilteredPage

MAX_CHARTS = 25


class Map(FilteredPage):
    template_name = "map/page.html"
    parts = {"map": "map/_map.html"}
    topics = ["nodes", "devices", "utilisation"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"map": fleet_map(self.viewer, self.request.GET)}

    def get_filter_names(self) -> Collection[str]:
        return list(MapFilters.base_filters)

    def get_form(self) -> FilterForm:
        form = filter_bar(self.request, MapFilters, "by", "colour", "model", "selector")
        form.fields["by"].label, form.fields["colour"].label = "Group by", "Colour by"
        offer(form, "colour", ["team", "use", "health"], empty="state")
        if shown := vars(self).get("context", {}).get("map"):
            form.data = {**form.data, "by": shown.by}
            offer(form, "by", shown.labels, empty="automatic")
        return self.offer_models(form)


def trend_charts(viewer: Viewer, params: Params) -> dict[str, Any]:
    """The context of `trends/_trends.html`."""
    every, *models = trends(viewer, params)
    shown = models if len(models) == 1 else [every, *models]
    return {
        "charts": [charts.of_trend(each) for each in shown[:MAX_CHARTS]],
        "periods": [(name * (name != DEFAULT_SPAN), span.label) for name, span in SPANS.items()],
        "of_team": bool(params.get("team")),
    }


class TrendFilters(FilterForm):
    period = forms.CharField(widget=forms.HiddenInput)
    team = forms.CharField()
    model = forms.CharField()


class Trends(FilteredPage):
    template_name = "trends/page.html"
    parts = {"trends": "trends/_trends.html"}
    topics = ["trends"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | trend_charts(self.viewer, self.request.GET)

    def get_form(self) -> FilterForm:
        form = TrendFilters(self.request.GET)
        offer(form, "team", team_names(self.viewer), empty="the whole fleet")
        return self.offer_models(form)
