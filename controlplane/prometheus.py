"""Reading GPUs' utilisation and errors from a cluster's Prometheus."""

import math
import time
from datetime import datetime, timedelta
from http.client import responses

import msgspec
import urllib3

from controlplane.kube.client import cause_of
from devices.access import sealing
from devices.health.rules import dcgm as errors
from devices.models import Prometheus
from devices.utilisation import rules as dcgm

TIMEOUT = 25  # seconds for each query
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
    with urllib3.PoolManager(ca_cert_data=source.ca_certificate or None) as pool:
        current = _query(pool, source, "query", query=dcgm.current_query(source.labels))
        if not current:
            raise NoUtilisation(
                "Prometheus has no current metrics of dcgm-exporter for this cluster."
            )
        idle = _query(pool, source, "query_range", query=dcgm.idle_query(source.labels), **steps)
    return dcgm.Measurements(current, idle, end)


def read_errors(source: Prometheus, end: datetime) -> errors.Readings:
    steps = _steps(source, end, errors.STEP, overlap=5)
    with urllib3.PoolManager(ca_cert_data=source.ca_certificate or None) as pool:
        return errors.Readings(
            _query(pool, source, "query", query=errors.identity_query(source.labels)),
            _query(pool, source, "query", query=errors.counters_query(source.labels)),
            _query(pool, source, "query_range", query=errors.xid_query(source.labels), **steps),
        )


def _steps(
    source: Prometheus, end: datetime, step: timedelta, overlap: int = 0
) -> dict[str, float]:
    span = min(end - source.read_at, dcgm.LOOK_BACK) if source.read_at else dcgm.LOOK_BACK
    start = end - (max(math.ceil(span / step), 0) + overlap) * step
    return {"start": start.timestamp(), "end": end.timestamp(), "step": step.total_seconds()}


def _query(
    pool: urllib3.PoolManager, source: Prometheus, route: str, **params: str | float
) -> list[dcgm.Series]:
    try:
        with pool.request(
            "GET",
            f"{source.url}/api/v1/{route}",
            fields={name: str(value) for name, value in params.items()},
            headers=_headers(source),
            timeout=TIMEOUT,
            retries=False,
            redirect=False,
            preload_content=False,
        ) as response:
            return msgspec.json.decode(_body(response), type=_Answer).data.result
    except urllib3.exceptions.HTTPError as error:
        raise Unreadable(f"Cannot reach Prometheus: {cause_of(error)}.") from None
    except (ValueError, RecursionError):
        raise Unreadable("The answer is not that of a Prometheus.") from None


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
    body, deadline = bytearray(), time.monotonic() + TIMEOUT
    while chunk := response.read1(2**18, decode_content=True):
        body += chunk
        if len(body) > MAX_ANSWER or time.monotonic() > deadline:
            raise Unreadable(f"Prometheus's answer passed {MAX_ANSWER >> 20} MiB or {TIMEOUT} s.")
    return body
