"""The reader's time zone, in which pages show times and read those that are typed."""

from collections.abc import Callable
from datetime import UTC, tzinfo

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone

from devices.core.times import zone_named

COOKIE = "slotboard_tz"  # set by js/zone.js


def reader_zone(request: HttpRequest) -> tzinfo:
    """The address goes before the browser, so that a shared link means the same times to all."""
    name = request.GET.get("tz") or request.COOKIES.get(COOKIE, "")
    return zone_named(name) or UTC


class ReaderZone:
    """The API is left in UTC, whichever browser calls it."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self._respond = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with timezone.override(UTC if request.path.startswith("/api/") else reader_zone(request)):
            return self._respond(request)
