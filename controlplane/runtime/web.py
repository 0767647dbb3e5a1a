"""Listening sockets, and the ASGI servers on them."""

import argparse
import asyncio
import os
import signal
import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import uvicorn
from django.conf import settings

from controlplane.cli import CommandError
from controlplane.variables import HOST

GRACE = 5  # seconds for requests in progress to finish
MAX_FRAME = 4096  # browsers and scripts only listen


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def everywhere(self) -> bool:
        return self.host in ("0.0.0.0", "::")


def address(text: str) -> Address:
    """An argument type for `HOST:PORT`; `:PORT` is every IPv4 address."""
    host, colon, port = text.strip().rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8000")
    return Address(host.strip("[]") or "0.0.0.0", int(port))


def add_bind(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bind",
        type=address,
        default="127.0.0.1:8000",
        metavar="HOST:PORT",
        help="default: %(default)s",
    )


def allow_host(at: Address) -> None:
    """Answer to the address given or, on all addresses, to this machine's name."""
    named = os.environ.get("SLOTBOARD_ALLOWED_HOSTS", "")
    host = socket.gethostname() if at.everywhere else str(at).rpartition(":")[0]
    if HOST.fullmatch(host.lower()):
        os.environ["SLOTBOARD_ALLOWED_HOSTS"] = f"{named} {host}"


def public_url(at: Address) -> str:
    """Where browsers find a server that listens there. Django must have started."""
    local = at._replace(host="localhost") if at.everywhere else at
    return settings.PUBLIC_URL or f"http://{local}"


def is_private(at: Address) -> bool:
    """Whether only this machine reaches it: it is on loopback, and no proxy publishes it."""
    return all(map(_is_loopback, (at.host, urlsplit(public_url(at)).hostname or "")))


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(at: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in at.host else socket.AF_INET
    try:
        listener = socket.create_server(at, family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CommandError(f"Cannot listen on {at}: {cause}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class Server(uvicorn.Server):
    """An application on a socket. Further options are uvicorn's."""

    def __init__(self, application: Any, listener: socket.socket, **options: Any) -> None:
        defaults: dict[str, Any] = {
            "lifespan": "off",
            "log_config": None,
            "access_log": False,  # A sign-in link is a secret.
            "server_header": False,
            "timeout_graceful_shutdown": GRACE,
            "ws_max_size": MAX_FRAME,
            "ws_per_message_deflate": False,  # It would cost CPU for each viewer of a shared frame.
        }
        super().__init__(uvicorn.Config(application, **defaults | options))
        self.listener = listener

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # `serve` stops all servers together.


def serve(servers: Sequence[Server]) -> None:
    """Run them until Ctrl-C or SIGTERM."""

    def stop(*_: object) -> None:
        for server in servers:
            server.force_exit, server.should_exit = server.should_exit, True

    async def serve_all() -> None:
        await asyncio.gather(*(server.serve([server.listener]) for server in servers))

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with asyncio.Runner(loop_factory=servers[0].config.get_loop_factory()) as runner:
        runner.run(serve_all())
