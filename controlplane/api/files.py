"""Configuration as files."""

from typing import IO, Any

import msgspec
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ListRoutes
from devices.errors import Invalid, TooLarge
from devices.files.queries import APPLIED
from devices.files.rules.documents import MAX_BYTES
from devices.files.services import transfer
from devices.text.documents import MAX_VALUES, check_json_values

YAML = "application/yaml"
MAX_BODY = 2 * MAX_BYTES  # JSON escapes the files' quotes and line breaks


class FileSerializer(serializers.Serializer):
    name = serializers.CharField()
    text = serializers.CharField(allow_blank=True, trim_whitespace=False)


class FilesSerializer(serializers.Serializer):
    files = serializers.ListField(child=FileSerializer(), max_length=transfer.MAX_FILES)
    set = serializers.CharField(
        default=transfer.DEFAULT_SET, help_text="Names the files that are pruned together."
    )
    prune = serializers.BooleanField(default=False)
    listed = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=MAX_VALUES,
        help_text="The ids that a dry run would prune. If there are more by now, it is a 409.",
    )


class LargeJson(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: Any = None, parser_context: Any = None) -> Any:
        if len(body := stream.read(MAX_BODY + 1)) > MAX_BODY:
            raise TooLarge(f"The files are larger than the limit of {MAX_BYTES >> 20} MiB.")
        try:
            check_json_values(body.decode("latin-1"))  # Only its punctuation matters.
            return msgspec.json.decode(body, type=dict[str, Any])
        except (ValueError, RecursionError) as error:
            raise Invalid(f"The body cannot be read: {error}.") from None


class FileRoutes(ListRoutes):
    """The objects that come from files."""

    listing = APPLIED
    dry_runs = ("apply",)

    @extend_schema(responses={(200, YAML): str})
    @action(detail=False)
    def export(self, request: Request) -> HttpResponse:
        """Clusters' settings, teams, grants, rates, bindings and aliases, those that you see."""
        return HttpResponse(transfer.export(self.viewer), content_type=YAML)

    @extend_schema(request=FilesSerializer, responses=transfer.Applied)
    @action(detail=False, methods=["post"], parser_classes=[LargeJson])
    def apply(self, request: Request) -> Response:
        """Make everything as the files state it, or change nothing."""
        body = self.body(FilesSerializer)
        applied = transfer.apply(
            self.viewer,
            [transfer.File(**each) for each in body["files"]],
            set_name=body["set"],
            prune=body["prune"],
            listed=body.get("listed"),
            dry_run=self.dry_run,
        )
        return Response(applied)
