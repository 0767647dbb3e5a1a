"""The web application: Django for HTTP, Channels for websockets."""

import os
from typing import Any

from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import path, re_path
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

HTTP_THREADS = 16


def _build() -> Any:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")
    # Django's own ASGI handler starts a thread, and so a database connection, for each request.
    http = WSGIMiddleware(get_wsgi_application(), workers=HTTP_THREADS)  # type: ignore[arg-type]

    # These import models, which Django has only now set up.
    from controlplane.api.fleet.watch import WatchSlots
    from frontend.live.page_socket import PageSocket
    from frontend.live.socket import LiveSocket

    sockets = [
        path("api/v1/watch/slots/", WatchSlots.as_asgi()),
        re_path("^live/", PageSocket.as_asgi()),
        re_path("", LiveSocket.as_asgi()),
    ]
    router = ProtocolTypeRouter({"http": http, "websocket": URLRouter(sockets)})
    return ProxyHeadersMiddleware(_answering_to_own_addresses(router), settings.TRUSTED_PROXIES)


def _answering_to_own_addresses(inner: Any) -> Any:
    """A server on all addresses learns which they are from the connections that it accepts."""

    async def outer(scope: Any, receive: Any, send: Any) -> None:
        address, _ = scope.get("server") or ("localhost", None)
        host = f"[{address}]" if ":" in address else address
        if host not in settings.ALLOWED_HOSTS:
            settings.ALLOWED_HOSTS.append(host)
        await inner(scope, receive, send)

    return outer


application = _build()
