"""Device-hours, rates and monthly statements."""

from django.http import StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.schema import PERIOD, page_of
from controlplane.api.core.views import ReadRoutes, Routes, whole_list
from devices.chargeback.queries import statements
from devices.chargeback.queries.hours import DeviceHours, device_hours
from devices.chargeback.queries.rates import RATES, Rate
from devices.chargeback.services import rates
from devices.core.times import time_in
from frontend.views.exports import device_hours_csv, statement_csv

TEAM = OpenApiParameter("team", str, description="Only this team and those below it.")
CLUSTER = OpenApiParameter("cluster", str, description="Only this cluster, even if it was removed.")
MODEL = OpenApiParameter("model", str, description="Only GPUs of this model.")
UNOWNED = OpenApiParameter("unowned", bool, description="The namespaces that had no team, instead.")
OF_HOURS = [*PERIOD, TEAM, CLUSTER, MODEL, UNOWNED]


class DeviceHourRoutes(Routes):
    @extend_schema(responses=page_of(DeviceHours), parameters=OF_HOURS)
    def list(self, request: Request) -> Response:
        """The hours for which each team's pods held each resource, by namespace and model."""
        return whole_list(device_hours(self.viewer, request.query_params))

    @extend_schema(responses={(200, "text/csv"): str}, parameters=OF_HOURS)
    @action(detail=False)
    def csv(self, request: Request) -> StreamingHttpResponse:
        """The same as CSV."""
        return device_hours_csv(self.viewer, request.query_params)


class RateBody(serializers.Serializer):
    model = serializers.CharField()
    per_hour = serializers.CharField(help_text="A decimal, for one whole GPU.")
    since = serializers.CharField(
        required=False, allow_null=True, help_text="A date or time. Default: now."
    )


class RateRoutes(ReadRoutes):
    """What an hour of each model costs, each model's newest rate first."""

    listing = RATES

    @extend_schema(request=RateBody, responses={201: Rate})
    def create(self, request: Request) -> Response:
        """Set a rate. Hours before its start keep theirs; a closed month gives 409."""
        body = self.body(RateBody)
        since = time_in(body | request.query_params.dict(), "since")
        rate = rates.add(self.viewer, body["model"], body["per_hour"], since)
        return Response(RATES.get(self.viewer, rate.pk), 201)

    def destroy(self, request: Request, id: str) -> Response:
        """Take a rate back. Its hours get the rate before it."""
        rates.delete(self.viewer, id)
        return Response(status=204)


class StatementRoutes(Routes):
    lookup_field = "month"

    @extend_schema(responses=page_of(statements.Month))
    def list(self, request: Request) -> Response:
        """The months that have a statement, newest first."""
        return whole_list(statements.months())

    @extend_schema(responses=statements.Statement, parameters=[TEAM])
    def retrieve(self, request: Request, month: str) -> Response:
        """GPU-hours and their cost in a month such as 2026-03, by team and model."""
        team = request.query_params.get("team", "")
        return Response(statements.statement(self.viewer, month, team))

    @extend_schema(responses={(200, "text/csv"): str}, parameters=[TEAM])
    @action(detail=True)
    def csv(self, request: Request, month: str) -> StreamingHttpResponse:
        """Its lines as CSV."""
        return statement_csv(self.viewer, month, request.query_params)

    @extend_schema(request=None, responses=statements.Statement)
    @action(detail=True, methods=["post"])
    def close(self, request: Request, month: str) -> Response:
        """Freeze a month that is over."""
        rates.close(self.viewer, month)
        return Response(statements.statement(self.viewer, month))

    @extend_schema(request=None, responses=statements.Statement)
    @action(detail=True, methods=["post"])
    def reopen(self, request: Request, month: str) -> Response:
        """Work a closed month out again. The audit log keeps it as it was."""
        rates.reopen(self.viewer, month)
        return Response(statements.statement(self.viewer, month))
