"""Reading GPUs' utilisation and errors from a cluster's Prometheus."""

import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from http.client import HTTPException, responses
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import Url, parse_url

from controlplane.kube.client import cause_of
from devices.access import sealing
from devices.health.rules import dcgm as errors
from devices.models import Prometheus
from devices.utilisation import rules as dcgm

TIMEOUT = 25  # seconds for each query, from connecting to the last byte
CONNECT_TIMEOUT = 10
MAX_ANSWER = 256 * 2**20


class Unreadable(Exception):
    """Everyone who sees the cluster is shown the message, so it quotes nothing of the answer."""


class NoUtilisation(Unreadable):
    """It answered, and may still know of errors."""


class _Data(msgspec.Struct):
    result: list[dcgm.Series]


class _Answer(msgspec.Struct):
    data: _Data


def measure(source: Prometheus, end: datetime) -> dcgm.Measurements:
    """Look back as far as the last reading. `end` is a whole second."""
    steps = _steps(source, end, dcgm.STEP)
    current = _query(source, "query", query=dcgm.current_query(source.labels))
    if not current:
        raise NoUtilisation("Prometheus has no current metrics of dcgm-exporter for this cluster.")
    idle = _query(source, "query_range", query=dcgm.idle_query(source.labels), **steps)
    return dcgm.Measurements(current, idle, end)


def read_errors(source: Prometheus, end: datetime) -> errors.Readings:
    steps = _steps(source, end, errors.STEP, overlap=5)
    return errors.Readings(
        _query(source, "query", query=errors.identity_query(source.labels)),
        _query(source, "query", query=errors.counters_query(source.labels)),
        _query(source, "query_range", query=errors.xid_query(source.labels), **steps),
    )


def _steps(
    source: Prometheus, end: datetime, step: timedelta, overlap: int = 0
) -> dict[str, float]:
    span = min(end - source.read_at, dcgm.LOOK_BACK) if source.read_at else dcgm.LOOK_BACK
    start = end - (max(math.ceil(span / step), 0) + overlap) * step
    return {"start": start.timestamp(), "end": end.timestamp(), "step": step.total_seconds()}


def _query(source: Prometheus, route: str, **params: str | float) -> list[dcgm.Series]:
    headers = _headers(source)
    try:
        url = parse_url(f"{source.url}/api/v1/{route}?{urlencode(params)}")
        with closing(_connection(url, source)) as connection, _connected_for(TIMEOUT, connection):
            connection.request("GET", url.request_uri, headers=headers, preload_content=False)
            with connection.getresponse() as response:
                body = _body(response)
        return msgspec.json.decode(body, type=_Answer).data.result
    except (urllib3.exceptions.HTTPError, HTTPException, OSError) as error:
        raise Unreadable(f"Cannot reach Prometheus: {cause_of(error)}.") from None
    except (ValueError, RecursionError):
        raise Unreadable("The answer is not that of a Prometheus.") from None


def _connection(url: Url, source: Prometheus) -> HTTPConnection:
    host = (url.host or "").strip("[]")
    if url.scheme == "http":
        return HTTPConnection(host, url.port or 80, timeout=CONNECT_TIMEOUT)
    trusted = source.ca_certificate or None
    return HTTPSConnection(host, url.port or 443, timeout=CONNECT_TIMEOUT, ca_cert_data=trusted)


@contextmanager
def _connected_for(seconds: float, connection: HTTPConnection) -> Iterator[None]:
    """urllib3's timeouts are for each read, so an answer that trickles would never meet them."""
    deadline = time.monotonic() + seconds
    connection.connect()
    connection.timeout, connected = seconds, connection.sock

    def hang_up() -> None:
        with suppress(OSError):  # It has just ended.
            connected.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(deadline - time.monotonic(), hang_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if time.monotonic() >= deadline:  # Whatever was read, or raised, came of hanging up.
            raise Unreadable(f"Prometheus did not finish its answer in {seconds} s.")


def _headers(source: Prometheus) -> dict[str, str]:
    headers = {"Accept-Encoding": "gzip"}
    if source.credential:
        try:
            opened = sealing.unseal(source.credential, Prometheus.SEALED_AS)
        except sealing.BrokenSeal as error:
            raise Unreadable(str(error)) from None
        headers["Authorization"] = opened.decode()
    return headers


def _body(response: urllib3.BaseHTTPResponse) -> bytearray:
    if response.status != 200:
        status = f"{response.status} {responses.get(response.status, '')}"
        raise Unreadable(f"Prometheus answered {status.strip()}.")
    body = bytearray()
    while chunk := response.read1(2**18, decode_content=True):
        body += chunk
        if len(body) > MAX_ANSWER:
            raise Unreadable(f"Prometheus's answer passed {MAX_ANSWER >> 20} MiB.")
    return body
