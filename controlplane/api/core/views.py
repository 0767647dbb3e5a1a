"""The bases of all routes. They read through `queries` and write through `services`."""

from typing import Any, ClassVar, cast

from django.utils.http import parse_etags, quote_etag
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from controlplane.api.core.bodies import check_lengths, unknown_fields
from controlplane.api.core.schema import AutoSchema
from devices.access import Viewer
from devices.core.filters import refuse_unknown
from devices.core.listing import Listing
from devices.errors import Invalid


class Routes(viewsets.ViewSet):
    """The routes under one prefix. Define `create`, `destroy` and so on, or use `@action`."""

    lookup_field = "id"
    lookup_value_regex = "[^/]+"
    # A response's field of this name is also sent as its ETag.
    version_field: ClassVar[str] = ""
    # The actions that heed `?dry_run=true`. The others refuse it.
    dry_runs: ClassVar[tuple[str, ...]] = ()

    @property
    def viewer(self) -> Viewer:
        return cast(Viewer, self.request.auth)

    @property
    def dry_run(self) -> bool:
        return self.flag("dry_run")

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if "%00" in request.get_full_path():
            raise Invalid("The address contains a NUL character.")
        if self.action not in self.dry_runs and self.dry_run:
            raise Invalid(fields={"dry_run": "This route has no dry run."})
        if self.action in self.action_map.values() and request.query_params:
            refuse_unknown(request.query_params, self._parameters())

    def _parameters(self) -> set[str]:
        """Those that the schema states for this route, and those that any route may be given."""
        described = getattr(getattr(self, self.action), "kwargs", {}).get("schema", AutoSchema)()
        described.view, described.path, described.method = self, "", self.request.method
        names = {"dry_run", "limit", "tz"}
        for each in described.get_override_parameters():
            if isinstance(each, OpenApiParameter):
                names.update([each.name] if each.location == each.QUERY else [])
            else:
                names.update(each().fields)
        return names

    def body(self, shape: type[serializers.Serializer], *, partial: bool = False) -> dict[str, Any]:
        """The request's body, checked against `shape`. A misspelt field is refused."""
        serializer = shape(data=self.request.data, partial=partial)
        check_lengths(serializer, self.request.data)
        serializer.is_valid(raise_exception=True)
        data = {name: value for name, value in dict(self.request.data).items() if name != "id"}
        if unknown := sorted(unknown_fields(serializer, data, self.returned_row())):
            raise Invalid(fields=dict.fromkeys(unknown, "There is no such field."))
        return dict(serializer.validated_data)

    def returned_row(self) -> type | None:
        """What a client may have read, changed and sent back whole."""
        return None

    def flag(self, name: str) -> bool:
        """A query parameter such as `dry_run`, which is false unless given."""
        value = self.request.query_params.get(name, "false").lower()
        if value not in ("true", "false", "1", "0"):
            raise Invalid(fields={name: "Give true or false."})
        return value in ("true", "1")

    def expected_version(self) -> str | None:
        """The version in `If-Match`, for the service to compare inside its transaction."""
        header = self.request.headers.get("If-Match", "*").strip()
        if header == "*":
            return None
        tags = parse_etags(header) or parse_etags(f'"{header}"')
        if len(tags) != 1:
            raise Invalid("If-Match takes the one ETag that the edit is based on.")
        return tags[0].removeprefix("W/").strip('"')  # A compressing proxy weakens ETags.

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        version = getattr(getattr(response, "data", None), self.version_field, None)
        if version is not None:
            response["ETag"] = quote_etag(str(version))
        return super().finalize_response(request, response, *args, **kwargs)


class ListRoutes(Routes):
    """Adds `GET prefix/`, with the listing's filters and paging."""

    listing: ClassVar[Listing]

    def list(self, request: Request) -> Response:
        page = self.listing.page(self.viewer, request.query_params)
        here = request.build_absolute_uri()
        following = page.next and replace_query_param(here, "cursor", page.next)
        return Response({"next": following, "results": page.results})

    def returned_row(self) -> type | None:
        return self.listing.row if self.version_field else None


class ReadRoutes(ListRoutes):
    """Adds `GET prefix/ID/` as well."""

    def retrieve(self, request: Request, **path: str) -> Response:
        return Response(self.listing.get(self.viewer, path[self.lookup_field]))


def whole_list(results: list[Any]) -> Response:
    """A list that has only one page."""
    return Response({"next": None, "results": results})
