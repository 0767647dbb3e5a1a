"""What the clusters have, and who holds it."""

import msgspec
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.schema import IF_MATCH, parameters_of
from controlplane.api.core.views import ListRoutes, ReadRoutes, Routes
from devices.core.filters import ClusterFilters
from devices.fleet.queries.devices import DEVICES, Device
from devices.fleet.queries.node_detail import NodeDetail, node_detail
from devices.fleet.queries.nodes import NODES
from devices.fleet.queries.slots import SLOTS
from devices.fleet.queries.workloads import PODS, WORKLOADS
from devices.fleet.services import relabel
from devices.health.queries.story import Story, story
from devices.overview.queries.search import Results, search
from devices.overview.queries.totals import Overview, overview


class NodeRoutes(ListRoutes):
    """Nodes, with their counts of each resource."""

    listing = NODES

    @extend_schema(responses=NodeDetail)
    def retrieve(self, request: Request, id: str) -> Response:
        """A node, its kubelet's settings, and what each pod on it holds."""
        return Response(node_detail(self.viewer, id))


class LabelSerializer(serializers.Serializer):
    alias = serializers.CharField(required=False, allow_blank=True)
    note = serializers.CharField(required=False, allow_blank=True)


class LabelledDevice(Device, frozen=True):
    """A device whose alias or note was just set. `warnings` tell of an alias that others have."""

    warnings: list[str]


class DeviceRoutes(ReadRoutes):
    """Devices, each with its slots."""

    listing = DEVICES
    version_field = "label_version"

    @extend_schema(request=LabelSerializer, parameters=[IF_MATCH], responses=LabelledDevice)
    def partial_update(self, request: Request, id: str) -> Response:
        """Set its alias or note. They outlast a resync, and the device's absence."""
        asked = self.body(LabelSerializer)
        warnings = relabel(self.viewer, id, version=self.expected_version(), **asked)
        device = msgspec.structs.asdict(DEVICES.get(self.viewer, id))
        return Response(LabelledDevice(**device, warnings=warnings))

    @extend_schema(responses=Story)
    @action(detail=True)
    def story(self, request: Request, id: str) -> Response:
        """Its errors, and the faults and service states of its position. It may have left."""
        return Response(story(self.viewer, id))


class SlotRoutes(ReadRoutes):
    """Slots and their holders. The websocket `/api/v1/watch/slots/` takes the same filters."""

    listing = SLOTS


class WorkloadRoutes(ListRoutes):
    """Pods, grouped by owner."""

    listing = WORKLOADS


class PodRoutes(ReadRoutes):
    """Pods, and what each holds."""

    listing = PODS


class OverviewRoutes(Routes):
    @extend_schema(parameters=parameters_of(ClusterFilters), responses=Overview)
    def list(self, request: Request) -> Response:
        """Totals of each resource, in all and by cluster."""
        return Response(overview(self.viewer, request.query_params))


class SearchRoutes(Routes):
    @extend_schema(
        parameters=[OpenApiParameter("q", str), *parameters_of(ClusterFilters)], responses=Results
    )
    def list(self, request: Request) -> Response:
        """The first few nodes, devices, pods and Configurations that have every word of `q`."""
        return Response(search(self.viewer, request.query_params))
