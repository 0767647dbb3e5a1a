"""Talking to the Alertmanagers that SLOTBOARD_ALERTMANAGER_URL names."""

import base64
import time
from http.client import responses
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

import msgspec
import urllib3
from django.conf import settings

from controlplane.kube.client import cause_of
from devices.chunks import chunks
from devices.health.rules.alerts import Alert
from devices.health.services.alerts import Undelivered

TIMEOUT = 10  # seconds, for each request
PATIENCE = 40  # for all those of one turn
AT_ONCE = 500
ALERTS = "/api/v2/alerts"


class Alertmanager(NamedTuple):
    url: str  # without credentials
    authorization: str

    def __repr__(self) -> str:
        return self.url

    def post(self, alerts: list[Alert]) -> None:
        """Even none, which shows that it would accept them. Raises Undelivered."""
        deadline = time.monotonic() + PATIENCE
        for some in list(chunks(alerts, AT_ONCE)) or [[]]:
            if time.monotonic() > deadline:
                raise Undelivered(f"{self.url} took more than {PATIENCE} s to accept the alerts.")
            self._send(some)

    def _send(self, alerts: list[Alert]) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "slotboard"}
        headers |= {"Authorization": self.authorization} if self.authorization else {}
        try:
            with (
                urllib3.PoolManager(ca_cert_data=settings.ALERTMANAGER_CA or None) as pool,
                pool.request(
                    "POST",
                    self.url + ALERTS,
                    body=msgspec.json.encode(alerts),
                    headers=headers,
                    timeout=urllib3.Timeout(total=TIMEOUT),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                ) as response,
            ):
                status = response.status
        except urllib3.exceptions.HTTPError as error:
            raise Undelivered(f"Cannot reach {self.url}: {cause_of(error)}.") from None
        if not 200 <= status < 300:
            raise Undelivered(f"{self.url} answered {status} {responses.get(status, '')}.")


def configured() -> dict[str, Alertmanager]:
    return {each.url: each for each in map(_parsed, settings.ALERTMANAGER_URLS)}


def _parsed(address: str) -> Alertmanager:
    parts = urlsplit(address)
    user, at, host = parts.netloc.rpartition("@")
    url = f"{parts.scheme}://{host}{parts.path.rstrip('/').removesuffix(ALERTS)}"
    if at:
        pair = unquote_to_bytes(user if ":" in user else f"{user}:")
        return Alertmanager(url, f"Basic {base64.b64encode(pair).decode()}")
    token = settings.ALERTMANAGER_TOKEN
    return Alertmanager(url, token and f"Bearer {token}")
