"""`/metrics`, for Prometheus.

Each module here may define `collect()`, which yields metric families from the database, and so
gives the same answer in every process. Counters of one process use prometheus_client as usual.
Labels never name a pod, a namespace or a user: the page needs no sign-in.
"""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import REGISTRY, Metric, generate_latest
from prometheus_client.registry import Collector

from devices.access import bearer_secret

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Everything(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from REGISTRY.collect()
        for module in iter_modules(__path__):
            yield from getattr(import_module(f"{__name__}.{module.name}"), "collect", tuple)()


def metrics(request: HttpRequest, *, of_database: bool = True) -> HttpResponse:
    given = bearer_secret(request.headers.get("Authorization", "")) or ""
    if settings.METRICS_TOKEN and not constant_time_compare(given, settings.METRICS_TOKEN):
        challenge = {"WWW-Authenticate": "Bearer"}
        return HttpResponse("Send SLOTBOARD_METRICS_TOKEN.\n", "text/plain", 401, headers=challenge)
    return HttpResponse(generate_latest(_Everything() if of_database else REGISTRY), CONTENT_TYPE)
