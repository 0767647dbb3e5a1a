"""Each cluster's Prometheus, and the GPUs that it shows to be held but idle."""

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.schema import parameters_of
from controlplane.api.core.views import ListRoutes, Routes
from devices import models
from devices.clusters.services import admin as cluster_admin
from devices.core.listing import Row
from devices.errors import NotFound
from devices.utilisation.queries import (
    IDLE_GPUS,
    IdleTeam,
    Prometheus,
    describe_prometheus,
    idle_by_team,
)
from devices.utilisation.services import prometheus


class PrometheusSettings(serializers.Serializer):
    url = serializers.CharField()
    token = serializers.CharField(required=False, allow_blank=True)
    username = serializers.CharField(required=False, allow_blank=True)
    password = serializers.CharField(required=False, allow_blank=True, trim_whitespace=False)
    labels = serializers.DictField(
        child=serializers.CharField(), required=False, help_text="What marks this cluster's series."
    )
    ca_certificate = serializers.CharField(required=False, allow_blank=True, help_text="As PEM.")


class PrometheusRoutes(Routes):
    """Where a cluster's GPU utilisation is read from."""

    lookup_field = "cluster"

    @extend_schema(responses=Prometheus)
    def retrieve(self, request: Request, cluster: str) -> Response:
        """Its settings without the credential, and whether it can be read."""
        managed = cluster_admin.managed(self.viewer, cluster)
        if not (source := models.Prometheus.objects.filter(cluster=managed).first()):
            raise NotFound(f"{cluster} has no Prometheus.")
        return Response(describe_prometheus(source, timezone.now()))

    @extend_schema(request=PrometheusSettings, responses=Prometheus)
    def update(self, request: Request, cluster: str) -> Response:
        """Set it. A credential that is left out is kept only if the URL stays the same."""
        source = prometheus.connect(self.viewer, cluster, **self.body(PrometheusSettings))
        return Response(describe_prometheus(source, timezone.now()))

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, cluster: str) -> Response:
        """Forget it, with its credential and its readings."""
        prometheus.disconnect(self.viewer, cluster)
        return Response(status=204)


class IdleTeams(Row, frozen=True):
    teams: list[IdleTeam]


class IdleGpuRoutes(ListRoutes):
    """GPUs that have been held but idle for an hour or more, longest first."""

    listing = IDLE_GPUS

    @extend_schema(parameters=parameters_of(IDLE_GPUS.filters), responses=IdleTeams)
    @action(detail=False)
    def teams(self, request: Request) -> Response:
        """The same, counted by team. It takes the list's filters."""
        return Response(IdleTeams(idle_by_team(self.viewer, request.query_params)))
