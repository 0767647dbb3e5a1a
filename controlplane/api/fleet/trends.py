"""The fleet as a whole: its map, and its GPUs over time."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.chargeback import CLUSTER, MODEL, TEAM
from controlplane.api.core.schema import page_of, parameters_of
from controlplane.api.core.views import Routes, whole_list
from devices.overview.queries.fleet_map import FleetMap, MapFilters, fleet_map
from devices.trends.queries.series import Trend, trends
from devices.trends.rules import SPANS

PERIOD = OpenApiParameter("period", str, enum=list(SPANS), description="Default: week.")


class MapRoutes(Routes):
    @extend_schema(parameters=parameters_of(MapFilters), responses=FleetMap)
    def list(self, request: Request) -> Response:
        """Nodes and their devices, grouped by a label. More than 250 are summed by group."""
        return Response(fleet_map(self.viewer, request.query_params))


class TrendRoutes(Routes):
    @extend_schema(parameters=[PERIOD, TEAM, CLUSTER, MODEL], responses=page_of(Trend))
    def list(self, request: Request) -> Response:
        """GPUs over time: all together, and then each model."""
        return whole_list(trends(self.viewer, request.query_params))
