"""The hooks as an ASGI application: `POST /hooks/CLUSTER/NAME`, with JSON in and out."""

import asyncio
import ipaddress
import logging
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from django.conf import settings
from django.db import close_old_connections
from django.db.models import QuerySet
from django.utils.crypto import constant_time_compare
from prometheus_client import Histogram

from controlplane import webhook_secret
from controlplane.hooks import extender, webhook
from devices.errors import Forbidden, Invalid, NotFound, Refusal, TooLarge
from devices.models import Cluster
from devices.models.prepared import prepared
from devices.teams.services import probes

logger = logging.getLogger(__name__)

THREADS = 4
COMPLAIN_EVERY = 60  # seconds
BODY_SECONDS = 10
MAX_PROBE_BYTES = 256 << 10
PATH = re.compile(r"/hooks/([A-Za-z0-9_-]{1,100})/(?:validate/([^/]+)|(.+?))/?")
SECONDS = Histogram("slotboard_hook_seconds", "Time to answer a hook, with waiting.", ["hook"])

Message = Mapping[str, Any]


def _plainly(refusal: Refusal) -> tuple[int, Any]:
    return refusal.status, {"code": refusal.code, "detail": refusal.detail}


@dataclass(frozen=True)
class Route:
    answer: Callable[[Cluster, bytes], Any]  # runs in a thread, and may raise a Refusal
    max_bytes: int
    refuse: Callable[[Refusal], tuple[int, Any]] = _plainly  # gives a status and an answer


ROUTES = {
    "validate": Route(webhook.validate, webhook.MAX_BYTES),
    "scheduler/filter": Route(extender.filter_nodes, extender.MAX_BYTES, extender.in_protocol),
    "scheduler/prioritize": Route(extender.prioritize, extender.MAX_BYTES),
    "scheduler/preempt": Route(extender.preempt, extender.MAX_BYTES),
    "scheduler/bind": Route(extender.bind, extender.MAX_BIND_BYTES, extender.in_protocol),
}


class WrongMethod(Refusal):
    code = "method_not_allowed"
    status = 405


class Hooks:
    def __init__(self, *, certified: bool) -> None:
        """`certified` says that TLS lets in only callers with a client certificate."""
        self._certified = certified
        self._quiet_until = 0.0
        # Each its own: binds wait for the API server, and must hold up no admission.
        self._threads = {route: ThreadPoolExecutor(THREADS, "hook") for route in ROUTES.values()}

    async def __call__(
        self,
        scope: Message,
        receive: Callable[[], Awaitable[Message]],
        send: Callable[[Message], Awaitable[None]],
    ) -> None:
        refuse: Callable[[Refusal], tuple[int, Any]] = _plainly
        try:
            cluster, name, secret = _route(scope)
            route = ROUTES[name]
            if self._trusts(scope) or _is_secret_of(cluster, secret):
                refuse = route.refuse
                body = await _body(receive, route.max_bytes)
                with SECONDS.labels(name).time():
                    work = self._threads[route].submit(_answer, route, cluster, body)
                    status, answer = 200, await asyncio.wrap_future(work)
            elif name == "validate":
                self._complain(cluster, scope["client"][0])
                status, answer = 200, await _turn_away(receive)
            else:
                raise Forbidden("Without --hooks-client-ca, this hook answers only on loopback.")
        except Refusal as refusal:
            status, answer = refuse(refusal)
        content = msgspec.json.encode(answer)
        headers = [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(content)),
        ]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    def _trusts(self, scope: Message) -> bool:
        return self._certified or ipaddress.ip_address(scope["client"][0]).is_loopback

    def _complain(self, cluster: str, caller: str) -> None:
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + COMPLAIN_EVERY
            logger.warning("Refused %s for cluster %s. %s", caller, cluster, probes.NO_SECRET)


def _route(scope: Message) -> tuple[str, str, str]:
    """The cluster, the hook, and the secret that only the webhook's address may end in."""
    match = PATH.fullmatch(scope["path"])
    if match is None or (name := match[3] or "validate") not in ROUTES:
        raise NotFound("This port serves only the hooks, such as /hooks/CLUSTER/validate.")
    if scope["method"] != "POST":
        raise WrongMethod("Hooks take POST.")
    return match[1], name, match[2] or ""


def _is_secret_of(cluster: str, secret: str) -> bool:
    return constant_time_compare(secret, webhook_secret.for_cluster(cluster, settings.WEBHOOK_KEY))


async def _turn_away(receive: Callable[[], Awaitable[Message]]) -> Any:
    """An API server hides our errors when the webhook fails open, but passes on a denial.

    So our own probe is denied, which takes the cause to the team's page. Others get Forbidden.
    """
    with suppress(Refusal):
        if answer := webhook.deny_probe(await _body(receive, MAX_PROBE_BYTES), probes.NO_SECRET):
            return answer
    raise Forbidden(probes.NO_SECRET)


async def _body(receive: Callable[[], Awaitable[Message]], max_bytes: int) -> bytes:
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more:
                message = await receive()
                body += message.get("body", b"")
                more = message.get("more_body", False)
                if len(body) > max_bytes:
                    raise TooLarge(f"The request is larger than {max_bytes >> 20} MiB.")
    except TimeoutError:
        raise Invalid(f"The request took more than {BODY_SECONDS} seconds to arrive.") from None
    return bytes(body)


def _answer(route: Route, cluster_name: str, body: bytes) -> Any:
    close_old_connections()
    try:
        for cluster in _named(cluster_name):
            return route.answer(cluster, body)
        raise NotFound(f"There is no cluster named {cluster_name}.")
    finally:
        close_old_connections()


@prepared
def _named(name: str) -> QuerySet[Cluster]:
    return Cluster.objects.filter(name=name)
