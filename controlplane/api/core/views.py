"""The bases of all routes. They read through `queries` and write through `services`."""

from typing import Any, ClassVar, cast

from django.utils.http import parse_etags, quote_etag
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from devices.access import Viewer
from devices.errors import Invalid
from devices.queries.listing import Listing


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

    def body(self, shape: type[serializers.Serializer], *, partial: bool = False) -> dict[str, Any]:
        """The request's body, checked against `shape`. A misspelt field is refused."""
        serializer = shape(data=self.request.data, partial=partial)
        serializer.is_valid(raise_exception=True)
        if unknown := set(self.request.data) - {*serializer.fields, *self.ignored_fields()}:
            raise Invalid(fields=dict.fromkeys(sorted(unknown), "There is no such field."))
        return dict(serializer.validated_data)

    def ignored_fields(self) -> tuple[str, ...]:
        return ("id",)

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

    def ignored_fields(self) -> tuple[str, ...]:
        """An object with an ETag may be read, changed and sent back whole."""
        whole = self.listing.row.__struct_fields__ if self.version_field else ()
        return (*super().ignored_fields(), *whole)


class ReadRoutes(ListRoutes):
    """Adds `GET prefix/ID/` as well."""

    def retrieve(self, request: Request, **path: str) -> Response:
        return Response(self.listing.get(self.viewer, path[self.lookup_field]))
