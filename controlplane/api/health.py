"""Service states, and keeping pods off a device."""

import msgspec
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.schema import IF_MATCH
from controlplane.api.core.views import ReadRoutes
from devices.fleet.queries.former import FORMER_DEVICES
from devices.health.queries.records import SERVICE_RECORDS, ServiceRecord
from devices.health.services import guards, records
from devices.models import ServiceState


class Marking(serializers.Serializer):
    device = serializers.CharField(max_length=500, help_text="Its name, alias or id.")
    cluster = serializers.CharField(default="", allow_blank=True, max_length=500)
    node = serializers.CharField(default="", allow_blank=True, max_length=500)
    state = serializers.ChoiceField(ServiceState.values)
    note = serializers.CharField(default="", allow_blank=True)
    ticket = serializers.CharField(required=False, allow_blank=True, help_text="A link.")
    replacement = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=500,
        help_text="The device that took its place, where Slotboard could not tell.",
    )


class MarkedDevice(ServiceRecord, frozen=True):
    """A record that was just changed. `warnings` tell of a cordon or taint that is left over."""

    warnings: list[str]


class ServiceRecordRoutes(ReadRoutes):
    """Devices that are suspect, out of service or away for repair, with what was said of each."""

    listing = SERVICE_RECORDS
    version_field = "version"
    dry_runs = ("keep_off",)

    def returned_row(self) -> None:
        """A marking is not a record sent back."""

    @extend_schema(request=Marking, parameters=[IF_MATCH], responses={201: MarkedDevice})
    def create(self, request: Request) -> Response:
        """Mark a device. `back` also undoes what Slotboard did to keep pods off it."""
        asked = self.body(Marking)
        place = {name: asked.pop(name) for name in ("cluster", "node")}
        device = records.find(self.viewer, asked.pop("device"), **place)
        pk, warnings = records.mark(
            self.viewer, device.pk, version=self.expected_version(), **asked
        )
        record = msgspec.structs.asdict(SERVICE_RECORDS.get(self.viewer, pk))
        return Response(MarkedDevice(**record, warnings=warnings), 201)

    @extend_schema(request=None, responses={200: guards.Export, 201: ServiceRecord})
    @action(detail=True, methods=["post"], url_path="keep-off")
    def keep_off(self, request: Request, id: str) -> Response:
        """Taint the device, or else cordon its node. Nothing is evicted.

        A dry run gives the manifest and commands instead, and works with writes off too.
        """
        if self.dry_run:
            return Response(guards.export(self.viewer, id))
        guards.apply(self.viewer, id)
        return Response(SERVICE_RECORDS.get(self.viewer, id), 201)

    @extend_schema(responses=ServiceRecord)
    @keep_off.mapping.delete
    def let_on(self, request: Request, id: str) -> Response:
        """Undo that, and leave the service state as it is."""
        guards.lift(self.viewer, id)
        return Response(SERVICE_RECORDS.get(self.viewer, id))


class FormerDeviceRoutes(ReadRoutes):
    """Devices that were unplugged, replaced, or left with their node. The latest is first."""

    listing = FORMER_DEVICES
