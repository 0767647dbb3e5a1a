"""The OpenAPI schema, drawn from the listings' filters and the rows' own types."""

# drf-spectacular is only partly annotated.
# mypy: allow-untyped-calls

import inspect
from functools import cache
from typing import Any

import msgspec
from django.conf import settings
from drf_spectacular import extensions, openapi
from drf_spectacular.drainage import set_override, warn
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import OpenApiParameter

from devices.core.filters import Filters, Time
from devices.core.paging import DEFAULT_LIMIT, MAX_LIMIT

DRY_RUN = OpenApiParameter("dry_run", bool, description="Check and describe it; change nothing.")
PERIOD = [
    OpenApiParameter(
        "since", str, description="A date or time. Default: 30 whole days in UTC before `until`."
    ),
    OpenApiParameter("until", str, description="A date or time. Default: now."),
    OpenApiParameter("tz", str, description="The zone of a time with no offset. Default: UTC."),
]
IF_MATCH = OpenApiParameter(
    "If-Match", str, "header", description="The ETag that the edit is based on; 412 if it is old."
)
ZONE = OpenApiParameter("tz", str, description="The zone of times without an offset. Default: UTC.")
PAGING = [
    OpenApiParameter(
        "limit",
        {"type": "integer", "minimum": 1, "default": DEFAULT_LIMIT},
        description=f"The most results in a page, up to {MAX_LIMIT}.",
    ),
    OpenApiParameter(
        "cursor", str, description="The position to continue from. `next` includes it."
    ),
]


class Error(msgspec.Struct):
    """`code` is for programs and `detail` for people. Some codes bring further fields."""

    code: str
    detail: str
    fields: dict[str, list[str]] = {}
    candidates: list[str] = []


@cache
def page_of(row: type) -> type:
    fields = [("next", str | None), ("results", list[row])]  # type: ignore[valid-type]
    return msgspec.defstruct(f"{row.__name__}Page", fields)


def parameters_of(filters: type[Filters]) -> list[OpenApiParameter]:
    timed = any(isinstance(each, Time) for each in filters.base_filters.values())
    return ([ZONE] if timed else []) + [
        OpenApiParameter(
            name,
            str,
            description=declared.extra.get("help_text", ""),
            enum=[value for value, _ in declared.extra.get("choices", ()) if value] or None,
        )
        for name, declared in filters.base_filters.items()
    ]


class AutoSchema(openapi.AutoSchema):
    view: Any

    def get_operation_id(self) -> str:
        return f"{self.view.basename}_{self.view.action}".replace("-", "_")

    def get_description(self) -> str:  # type: ignore[override]
        own = inspect.getdoc(getattr(self.view, self.view.action))
        return own or inspect.cleandoc(type(self.view).__doc__ or "")

    def get_override_parameters(self) -> list[Any]:
        found = [
            OpenApiParameter(name, str, "path")
            for name in [self.view.lookup_field]
            if f"{{{name}}}" in self.path
        ]
        if self.view.action in self.view.dry_runs:
            found.append(DRY_RUN)
        if self.view.action == "list" and hasattr(self.view, "listing"):
            filters = self.view.listing.filters
            found += [*parameters_of(filters), *PAGING]
            if keys := [sign + key for key in filters.sorts for sign in ("", "-")]:
                found.append(OpenApiParameter("sort", str, enum=keys, description="The order."))
        return found

    def get_request_serializer(self) -> Any:
        return None

    def get_response_serializers(self) -> Any:
        if self.view.action == "destroy":
            return {204: None}
        row = self.view.listing.row
        return page_of(row) if self.view.action == "list" else row

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False  # A page is an object, not an array.

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        refused = self._get_response_for_code(Error, "4XX") | {"description": "Refused."}
        return {**super()._get_response_bodies(direction), "4XX": refused}


class StructSchema(extensions.OpenApiSerializerExtension):
    target_class = "msgspec.Struct"
    match_subclasses = True

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        set_override(self.target, "suppress_collision_warning", True)  # Checked below instead.
        return str(self.target.__name__)

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        _, parts = msgspec.json.schema_components(
            [self.target], ref_template="#/components/schemas/{name}"
        )
        own: dict[str, Any] = parts.pop(self.target.__name__)
        for name, schema in parts.items():
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name)
            known = auto_schema.registry._components.setdefault(component.key, component)
            if known.schema != schema:
                warn(f"Two different types are named {name}.")
        return own


class BearerScheme(extensions.OpenApiAuthenticationExtension):
    target_class = "controlplane.api.core.authentication.BearerToken"
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class SessionScheme(extensions.OpenApiAuthenticationExtension):
    target_class = "controlplane.api.core.authentication.Session"
    name = "session"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME}
