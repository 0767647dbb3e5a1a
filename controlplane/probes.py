"""Liveness, readiness and metrics, answered before the host check: callers use the IP address."""

from collections.abc import Callable

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from controlplane.metrics import metrics
from devices.models import Cluster

View = Callable[[HttpRequest], HttpResponse]


def probes(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/metrics":
            return metrics(request)
        if request.path not in ("/healthz", "/readyz"):
            return get_response(request)
        if request.path == "/readyz":
            try:
                Cluster.objects.exists()
            except DatabaseError:
                return HttpResponse("no database\n", content_type="text/plain", status=503)
        return HttpResponse("ok\n", content_type="text/plain")

    return middleware
