"""`/metrics`, for Prometheus.

Each module here may define `collect()`, which yields metric families from the database, and so
gives the same answer in every process. Counters of one process use prometheus_client as usual.
Labels never name a pod, a namespace or a user: whoever scrapes it may have no role.
"""

from collections.abc import Iterator
from importlib import import_module
from ipaddress import ip_address
from pkgutil import iter_modules
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port, validate_host
from django.utils.crypto import constant_time_compare
from prometheus_client import REGISTRY, Metric, generate_latest
from prometheus_client.registry import Collector

from devices.access import bearer_secret, viewer_for_token
from devices.models import Role

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP")


class _Everything(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from REGISTRY.collect()
        for module in iter_modules(__path__):
            yield from getattr(import_module(f"{__name__}.{module.name}"), "collect", tuple)()


def metrics(request: HttpRequest, *, of_database: bool = True) -> HttpResponse:
    proxied = any(name in request.headers for name in PROXY_HEADERS)
    if proxied and _names_the_public_host(request):
        return HttpResponse(
            "Scrape Slotboard directly, not through its proxy.\n", "text/plain", 404
        )
    is_open = not (settings.METRICS_TOKEN or settings.PUBLIC_URL or proxied) and _is_local(request)
    if not (is_open or _has_token(request)):
        detail = "Send SLOTBOARD_METRICS_TOKEN, or an API token that views everything.\n"
        return HttpResponse(detail, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(_Everything() if of_database else REGISTRY), CONTENT_TYPE)


def _names_the_public_host(request: HttpRequest) -> bool:
    host, _ = split_domain_port(request.headers.get("Host", ""))
    return host.strip("[]") == urlsplit(settings.PUBLIC_URL).hostname


def _is_local(request: HttpRequest) -> bool:
    """The name counts too: another site's page can have its own name resolve to loopback."""
    host, _ = split_domain_port(request.headers.get("Host", "localhost"))
    try:
        local = ip_address(request.META.get("REMOTE_ADDR", "")).is_loopback
    except ValueError:
        return False
    return local and validate_host(host, settings.ALLOWED_HOSTS)


def _has_token(request: HttpRequest) -> bool:
    if not (given := bearer_secret(request.headers.get("Authorization", ""))):
        return False
    if constant_time_compare(given, settings.METRICS_TOKEN):
        return True
    viewer = viewer_for_token(given)
    return viewer is not None and viewer.can(Role.VIEWER)
