"""Device bindings."""

from typing import IO, Any

import msgspec
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, PolymorphicProxySerializer, extend_schema
from rest_framework import parsers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.schema import IF_MATCH, parameters_of
from controlplane.api.core.views import ReadRoutes
from controlplane.api.jobs import JobDetail, accepted
from devices.bindings.queries.listings import BINDINGS, Binding, BindingFilters
from devices.bindings.queries.robots import Grid, grid_of
from devices.bindings.rules.controller import API_VERSIONS
from devices.bindings.rules.intent import Draft, Reference, Target
from devices.bindings.services import edits, workloads
from devices.bindings.services.preview import BindingPreview, exported_patch, preview
from devices.configurations.services.fleets import Fleet, FleetPlan
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.files.rules.documents import MAX_BYTES
from devices.files.services import transfer

YAML = "application/yaml"
EDITED = PolymorphicProxySerializer("BindingOrPreview", [Binding, BindingPreview], None)  # type: ignore[list-item]


def _optional(help_text: str, most: int = 500) -> serializers.CharField:
    return serializers.CharField(
        required=False, allow_blank=True, allow_null=True, max_length=most, help_text=help_text
    )


class TargetSerializer(serializers.Serializer):
    kind = serializers.ChoiceField(list(API_VERSIONS))
    name = serializers.CharField(max_length=253)
    container = _optional("By default, the one that kubectl would pick.")


class ReferenceSerializer(serializers.Serializer):
    device = _optional("A device's name or id.")
    configuration = _optional("Or a Configuration's name, for any of its devices.")
    node = _optional("The device's node, if its name is not enough.")
    resource = _optional("The device's resource, if its name is not enough.")


class BindingEditSerializer(serializers.Serializer):
    workload = TargetSerializer(required=False)
    node_selector = _optional("A label selector, as kubectl's `-l` takes it.", 4096)
    roles = serializers.DictField(child=ReferenceSerializer(), required=False)
    reason = _optional("For the audit log.")


class NewBindingSerializer(BindingEditSerializer):
    name = serializers.CharField(max_length=253)
    cluster = serializers.CharField(max_length=100)
    namespace = serializers.CharField(max_length=63)
    workload = TargetSerializer()


class FleetSerializer(NewBindingSerializer):
    clusters = serializers.ListField(
        child=serializers.CharField(max_length=100),
        required=False,
        help_text="Where to bind the workload. By default, in `cluster`.",
    )
    prefix = _optional("Starts the Configurations' names. By default, `name`.")


class FleetBindings(Row, frozen=True):
    bindings: list[Binding]


class ApplySerializer(serializers.Serializer):
    force = serializers.BooleanField(default=False, help_text="Take over other managers' fields.")


class BindableQuery(serializers.Serializer):
    cluster = serializers.CharField(max_length=100)
    namespace = serializers.CharField(max_length=63, default="", allow_blank=True)


class Unparsed(parsers.BaseParser):
    media_type = "*/*"

    def parse(self, stream: IO[bytes], media_type: Any = None, parser_context: Any = None) -> Any:
        return stream.read(MAX_BYTES + 1)


def _stated(body: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Draft that a body has."""

    def given(fields: dict[str, Any]) -> dict[str, str]:
        return {name: value or "" for name, value in fields.items()}

    stated = given({key: body[key] for key in body.keys() & set(Draft.__struct_fields__)})
    shaped: dict[str, Any] = {}
    if "workload" in body:
        shaped["workload"] = Target(**given(body["workload"]))
    if "roles" in body:
        shaped["roles"] = {role: Reference(**given(to)) for role, to in body["roles"].items()}
    return stated | shaped


class BindingRoutes(ReadRoutes):
    """Device bindings, intended against observed."""

    listing = BINDINGS
    version_field = "version"
    dry_runs = ("create", "partial_update", "update", "apply", "fleet", "import_documents")

    @extend_schema(
        request=NewBindingSerializer,
        responses={201: Binding, 200: BindingPreview},
    )
    def create(self, request: Request) -> Response:
        """Save a binding. The workload does not change until it is applied."""
        body = self.body(NewBindingSerializer)
        draft = Draft(**_stated(body))
        if self.dry_run:
            return Response(preview(self.viewer, draft))
        binding = edits.create(self.viewer, draft, reason=body.get("reason") or "")
        return Response(BINDINGS.get(self.viewer, binding.pk), 201)

    @extend_schema(request=BindingEditSerializer, parameters=[IF_MATCH], responses=EDITED)
    def partial_update(self, request: Request, id: str) -> Response:
        """Change the fields given. `roles` replaces all roles."""
        return self._edit(id, self.body(BindingEditSerializer))

    @extend_schema(request=NewBindingSerializer, parameters=[IF_MATCH], responses=EDITED)
    def update(self, request: Request, id: str) -> Response:
        """Replace its container, selector and roles. The other fields cannot change."""
        return self._edit(id, {"node_selector": "", "roles": {}} | self.body(NewBindingSerializer))

    def _edit(self, binding_id: str, body: dict[str, Any]) -> Response:
        binding, version = edits.editable(self.viewer, binding_id), self.expected_version()
        draft = msgspec.structs.replace(binding.draft, **_stated(body))
        if self.dry_run:
            edits.expect(binding, version, draft)
            return Response(preview(self.viewer, draft, binding))
        edits.update(self.viewer, binding, draft, version=version, reason=body.get("reason") or "")
        return Response(BINDINGS.get(self.viewer, binding_id))

    @extend_schema(
        parameters=[
            IF_MATCH,
            OpenApiParameter("orphan", bool, description="Leave the workload as it is."),
        ],
        responses={202: JobDetail},
    )
    def destroy(self, request: Request, id: str) -> Response:
        """Take the binding out of its workload, and then delete it."""
        binding = edits.editable(self.viewer, id)
        edits.expect(binding, self.expected_version())
        return accepted(self.viewer, edits.delete(self.viewer, binding, orphan=self.flag("orphan")))

    @extend_schema(
        request=ApplySerializer,
        parameters=[IF_MATCH],
        responses={202: JobDetail, 200: BindingPreview},
    )
    @action(detail=True, methods=["post"])
    def apply(self, request: Request, id: str) -> Response:
        """Patch the workload. Call it again to retry."""
        binding, force = edits.editable(self.viewer, id), self.body(ApplySerializer)["force"]
        edits.expect(binding, self.expected_version())
        if self.dry_run:
            return Response(preview(self.viewer, binding.draft, binding))
        return accepted(self.viewer, edits.apply(self.viewer, binding, force=force))

    @extend_schema(responses={(200, YAML): str})
    @action(detail=True, url_path="patch")
    def export_patch(self, request: Request, id: str) -> HttpResponse:
        """The workload's patch, for Kustomize or `kubectl patch`."""
        binding = BINDINGS.record(Reading(self.viewer), id)
        return HttpResponse(exported_patch(binding), content_type=YAML)

    @extend_schema(request=FleetSerializer, responses={201: FleetBindings, 200: FleetPlan})
    @action(detail=False, methods=["post"])
    def fleet(self, request: Request) -> Response:
        """From one robot's devices, create a Configuration for each role; bind and apply them."""
        body = self.body(FleetSerializer)
        clusters, prefix = body.get("clusters", ()), body.get("prefix") or ""
        fleet = Fleet(self.viewer, Draft(**_stated(body)), clusters, prefix)
        if self.dry_run:
            return Response(fleet.plan())
        saved = fleet.create(body.get("reason") or "")
        return Response(FleetBindings([BINDINGS.get(self.viewer, each.pk) for each in saved]), 201)

    @extend_schema(responses=Grid)
    @action(detail=True)
    def robots(self, request: Request, id: str) -> Response:
        """For each node that the selector matches, its devices for each Configuration's role."""
        reading = Reading(self.viewer)
        return Response(grid_of(reading, BINDINGS.record(reading, id)))

    @extend_schema(parameters=[BindableQuery], responses=workloads.Bindables)
    @action(detail=False, url_path="workloads")
    def bindable(self, request: Request) -> Response:
        """The workloads that you could bind, with their containers and declared roles."""
        asked = BindableQuery(data=request.query_params)
        asked.is_valid(raise_exception=True)
        cluster, namespace = asked.validated_data["cluster"], asked.validated_data["namespace"]
        return Response(workloads.bindable(self.viewer, cluster, namespace))

    @extend_schema(parameters=parameters_of(BindingFilters), responses={(200, YAML): str})
    @action(detail=False)
    def export(self, request: Request) -> HttpResponse:
        """Bindings and aliases, as YAML."""
        return HttpResponse(
            transfer.export_bindings(self.viewer, request.query_params), content_type=YAML
        )

    @extend_schema(request={YAML: str}, responses=transfer.Imported)
    @action(detail=False, methods=["post"], url_path="import", parser_classes=[Unparsed])
    def import_documents(self, request: Request) -> Response:
        """Save the documents of an export: all of them, or none."""
        text = request.data if isinstance(request.data, bytes) else b""
        return Response(transfer.import_documents(self.viewer, text, dry_run=self.dry_run))
