"""The websocket that every live page and list is served by."""

import asyncio
import io
import json
import logging
from contextlib import suppress
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.core.exceptions import TooManyFieldsSent
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest

from devices.errors import Invalid, NotFound, Refusal, Unavailable
from frontend.live.credentials import Credentials
from frontend.live.hub import hub_of
from frontend.live.subject import Subject
from frontend.live.subscription import Subscription

logger = logging.getLogger(__name__)

STALL_SECONDS = 60.0
MAX_REASON_BYTES = 123  # all that a close frame has room for


class LiveSocket(AsyncWebsocketConsumer):
    """Sends a subject's snapshot, then its changes. Subclasses say which subject a URL means.

    A refusal is an HTTP error before the handshake ends, and afterwards a close code of 4000 plus
    its status.
    """

    channel_layer_alias = "none"  # The hub listens once for all.
    _accepted = False
    _sender: asyncio.Task[None] | None = None
    _eviction: Refusal | None = None

    def subject(self, handshake: HttpRequest) -> Subject:
        raise NotFound("There is no websocket at this address.")

    async def __call__(self, *connection: Any) -> None:
        try:
            await super().__call__(*connection)
        finally:
            if self._sender:
                self._eviction = None
                self._sender.cancel()

    async def connect(self) -> None:
        self._sender = asyncio.create_task(self._serve())

    async def _serve(self) -> None:
        with suppress(OSError):  # how ASGI servers say that the client has left
            try:
                await self._follow()
            except Refusal as refusal:
                await self._refuse(refusal)
            except asyncio.CancelledError:
                if self._eviction is None:
                    raise
                await self._refuse(self._eviction)
            except OSError:
                raise
            except Exception:  # Or the socket would stay open, and seem live, with nothing sent.
                logger.exception("A socket failed")
                await self._refuse(Unavailable("The server could not send this. Connect again."))

    async def _follow(self) -> None:
        handshake = ASGIRequest({**self.scope, "method": "GET"}, io.BytesIO())
        credentials = Credentials.of(handshake)
        try:
            subject = self.subject(handshake)
        except TooManyFieldsSent:
            raise Invalid("The address has too many parameters.") from None
        hub = hub_of(asyncio.get_running_loop())
        async with hub.join(subject, credentials, self._evict) as subscription:
            await self._relay(subscription)

    async def _relay(self, subscription: Subscription) -> None:
        sent, version = None, await subscription.current()
        await self.accept()
        self._accepted = True
        while True:
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    await self.send(subscription.frame(sent, version))
            except TimeoutError:
                raise Unavailable("This client stopped reading. Connect again.") from None
            sent, version = version, await subscription.after(version)

    def _evict(self, refusal: Refusal) -> None:
        if self._sender and self._eviction is None:
            self._eviction = refusal
            self._sender.cancel()

    async def _refuse(self, refusal: Refusal) -> None:
        if self._accepted:
            self._accepted = False
            reason = refusal.detail.encode()[:MAX_REASON_BYTES].decode(errors="ignore")
            await self.close(4000 + refusal.status, reason)
            return
        body = json.dumps({"code": refusal.code, "detail": refusal.detail, **refusal.extra})
        headers = [(b"content-type", b"application/json")]
        start = {"status": refusal.status, "headers": headers}
        await self.base_send({"type": "websocket.http.response.start", **start})
        await self.base_send({"type": "websocket.http.response.body", "body": body.encode()})
