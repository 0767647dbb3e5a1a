"""Akri Configurations."""

from typing import Any

from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.schema import IF_MATCH
from controlplane.api.core.views import ReadRoutes
from devices.configurations.queries.listings import CONFIGURATIONS, Configuration
from devices.configurations.rules.edits import Edit
from devices.configurations.services import edits as configurations
from devices.configurations.services.edits import ConfigurationChange

EDITED = PolymorphicProxySerializer(
    "ConfigurationOrChange",
    [Configuration, ConfigurationChange],  # type: ignore[list-item]
    None,
)


class ConfigurationEditSerializer(serializers.Serializer):
    """A redacted value that is sent back as it came keeps its secret."""

    handler = serializers.CharField(required=False)
    discovery_details = serializers.CharField(
        required=False, allow_blank=True, trim_whitespace=False
    )
    discovery_properties = serializers.ListField(child=serializers.DictField(), required=False)
    capacity = serializers.IntegerField(required=False)
    broker_properties = serializers.DictField(
        child=serializers.CharField(allow_blank=True, trim_whitespace=False), required=False
    )
    reason = serializers.CharField(required=False, allow_blank=True, max_length=500)


class NewConfigurationSerializer(ConfigurationEditSerializer):
    cluster = serializers.CharField(max_length=100)
    namespace = serializers.CharField(max_length=63)
    name = serializers.CharField(max_length=253)
    handler = serializers.CharField()
    capacity = serializers.IntegerField(default=1)


class ConfigurationRoutes(ReadRoutes):
    """Akri Configurations, with their secrets redacted. Only administrators change them."""

    listing = CONFIGURATIONS
    version_field = "version"
    dry_runs = ("create", "partial_update", "destroy")

    @extend_schema(
        request=NewConfigurationSerializer,
        responses={201: Configuration, 200: ConfigurationChange},
    )
    def create(self, request: Request) -> Response:
        """Create one in the cluster."""
        body = self.body(NewConfigurationSerializer)
        asked, place = self._asked(body), (body["cluster"], body["namespace"], body["name"])
        change = configurations.create(asked, *place, _edit(body))
        return Response(change) if asked.dry_run else Response(change.configuration, 201)

    @extend_schema(request=ConfigurationEditSerializer, parameters=[IF_MATCH], responses=EDITED)
    def partial_update(self, request: Request, id: str) -> Response:
        """Change the fields given. All others stay, also those that Slotboard does not know."""
        body = self.body(ConfigurationEditSerializer)
        asked = self._asked(body)
        change = configurations.change(asked, id, _edit(body))
        return Response(change if asked.dry_run else change.configuration)

    @extend_schema(parameters=[IF_MATCH], responses={204: None, 200: ConfigurationChange})
    def destroy(self, request: Request, id: str) -> Response:
        """Delete it, and so its Instances."""
        asked = self._asked({})
        change = configurations.change(asked, id, None)
        return Response(change) if asked.dry_run else Response(status=204)

    def _asked(self, body: dict[str, Any]) -> configurations.Request:
        version, reason = self.expected_version(), body.get("reason", "")
        return configurations.Request(self.viewer, self.dry_run, version, reason)


def _edit(body: dict[str, Any]) -> Edit:
    return Edit(**{field: body.get(field) for field in Edit.__struct_fields__})
