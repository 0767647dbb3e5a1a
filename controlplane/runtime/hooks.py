"""The hooks' own port and threads, so that no page can keep an admission waiting.

Importing it does not need Django; running it does.
"""

import argparse
import logging
import ssl
from pathlib import Path

from controlplane.cli import CommandError
from controlplane.runtime import web

logger = logging.getLogger(__name__)

MAX_CONNECTIONS = 2000
RELOAD_TICKS = 100  # uvicorn ticks ten times a second


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("hooks (the quota webhook and the scheduler extender)")
    group.add_argument(
        "--hooks-bind", type=web.address, metavar="HOST:PORT", help="serve the hooks here, over TLS"
    )
    group.add_argument("--hooks-cert", type=Path, metavar="F", help="their certificate, as PEM")
    group.add_argument("--hooks-key", type=Path, metavar="F", help="its private key")
    group.add_argument(
        "--hooks-client-ca",
        type=Path,
        metavar="F",
        help="answer only callers with a certificate from this authority",
    )


def from_options(options: argparse.Namespace) -> "Listener | None":
    """A server for `web.serve` that already has its port, or None if no flag asks for one."""
    needed = (options.hooks_bind, options.hooks_cert, options.hooks_key)
    if not any((*needed, options.hooks_client_ca)):
        return None
    if not all(needed):
        raise CommandError("The hooks need all of --hooks-bind, --hooks-cert and --hooks-key.")
    return Listener(*needed, options.hooks_client_ca)


class Listener(web.Server):
    def __init__(self, at: web.Address, cert: Path, key: Path, client_ca: Path | None) -> None:
        self._cert, self._key, self._client_ca = cert, key, client_ca
        self._tls = self._load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        self._stamps = self._file_stamps()
        super().__init__(
            self._application,
            web.listen(at),
            factory=True,
            ssl_context_factory=lambda *_: self._tls,
            ws="none",
            proxy_headers=False,  # or a header could pass a caller off as loopback
            limit_concurrency=MAX_CONNECTIONS + 1,  # uvicorn refuses on reaching it
            timeout_keep_alive=120,  # longer than Go's clients keep an idle connection
        )

    async def on_tick(self, counter: int) -> bool:
        if counter % RELOAD_TICKS == 0:
            self.renew_certificate()
        return await super().on_tick(counter)

    def renew_certificate(self) -> None:
        """Take up a certificate that was replaced on disk, as cert-manager does."""
        try:
            if (stamps := self._file_stamps()) != self._stamps:
                self._load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))  # A bad pair must not go live.
                self._load(self._tls)
                self._stamps = stamps
        except (CommandError, OSError) as error:
            logger.warning("The hooks keep their former certificate: %s", error)

    def _application(self) -> object:
        from controlplane.hooks.application import Hooks

        return Hooks(certified=self._client_ca is not None)

    def _file_stamps(self) -> list[int]:
        return [file.stat().st_mtime_ns for file in (self._cert, self._key)]

    def _load(self, context: ssl.SSLContext) -> ssl.SSLContext:
        reading = f"{self._cert} and {self._key} as a certificate and its unencrypted key"
        try:
            context.load_cert_chain(self._cert, self._key, password="")
            context.num_tickets = 0  # Kubernetes' clients resume no sessions, and often reconnect.
            if self._client_ca:
                reading = f"{self._client_ca} as a certificate authority"
                context.load_verify_locations(self._client_ca)
                context.verify_mode = ssl.CERT_REQUIRED
        except OSError as error:
            raise CommandError(f"Cannot read {reading}: {error.strerror}.") from None
        return context
