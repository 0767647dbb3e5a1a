"""Liveness, readiness and metrics, answered before the host check: callers use the IP address."""

from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse

from controlplane.metrics import metrics
from devices.core import disk
from devices.models import Cluster

View = Callable[[HttpRequest], HttpResponse]


def probes(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/metrics":
            return metrics(request)
        if request.path not in ("/healthz", "/readyz"):
            return _refuse_unknown_host(request) or get_response(request)
        if request.path == "/readyz":
            try:
                Cluster.objects.exists()
            except DatabaseError:
                return HttpResponse("no database\n", content_type="text/plain", status=503)
            if disk.is_full():  # It stays ready, or nobody could reach the page that says so.
                return HttpResponse("ok, but the disk is full\n", content_type="text/plain")
        return HttpResponse("ok\n", content_type="text/plain")

    return middleware


def _refuse_unknown_host(request: HttpRequest) -> HttpResponse | None:
    """Django's own answer would not say what to change."""
    try:
        request.get_host()
    except DisallowedHost:
        detail = (
            "Slotboard does not answer to this host name. "
            "Put it in SLOTBOARD_PUBLIC_URL or SLOTBOARD_ALLOWED_HOSTS."
        )
        return JsonResponse({"code": "unknown_host", "detail": detail}, status=400)
    return None
