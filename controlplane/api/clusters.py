from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ListRoutes, ReadRoutes
from controlplane.api.jobs import JobDetail, accepted
from devices.clusters.queries import CLUSTERS, PROBLEMS, Cluster
from devices.clusters.services import admin as cluster_admin


class ClusterFields(serializers.Serializer):
    kubeconfig = serializers.CharField(
        trim_whitespace=False, help_text="Its text. It may not run commands or name files."
    )
    context = serializers.CharField(  # type: ignore[assignment]
        required=False, allow_blank=True, help_text="If not the kubeconfig's current one."
    )
    paused = serializers.BooleanField(required=False)
    allow_writes = serializers.BooleanField(required=False)


class ClusterChange(ClusterFields):
    auto_repair = serializers.BooleanField(required=False, help_text="Free leaked slots unasked.")


class NewCluster(ClusterFields):
    name = serializers.CharField(
        required=False, allow_blank=True, help_text="If not the context's."
    )


class ClusterRoutes(ReadRoutes):
    """Clusters, and the state of each of their sources."""

    listing = CLUSTERS
    lookup_field = "name"

    @extend_schema(request=NewCluster, responses={201: Cluster})
    def create(self, request: Request) -> Response:
        """Add a cluster. Its credential is stored encrypted, and never shown again."""
        added = cluster_admin.add(self.viewer, **self.body(NewCluster))
        return Response(CLUSTERS.get(self.viewer, added.name), 201)

    @extend_schema(request=ClusterChange, responses=Cluster)
    def partial_update(self, request: Request, name: str) -> Response:
        """Pause or resume it, switch writes on or off, or replace its credential."""
        cluster_admin.update(self.viewer, name, **self.body(ClusterChange, partial=True))
        return Response(CLUSTERS.get(self.viewer, name))

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, name: str) -> Response:
        """Forget a cluster with its bindings, roles and tokens. Its hours and holdings stay."""
        cluster_admin.remove(self.viewer, name)
        return Response(status=204)

    @extend_schema(request=None, responses={202: JobDetail})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, name: str) -> Response:
        """Try the connection and each source. The job's result has `passed` and `checks`."""
        return accepted(self.viewer, cluster_admin.start_test(self.viewer, name))


class ProblemRoutes(ListRoutes):
    """Objects and reports that could not be read."""

    listing = PROBLEMS
