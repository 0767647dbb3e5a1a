"""Giving a cluster a Prometheus, and taking it away."""

import base64
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from cryptography import x509
from django.db import transaction

from devices.access import Viewer, sealing
from devices.clusters.rules import is_url
from devices.clusters.services import admin as cluster_admin
from devices.core import audit, feed
from devices.errors import Invalid
from devices.models import Cluster, GpuUsage, IdleHold, Prometheus
from devices.utilisation.queries import TOPIC

MAX_LABELS = 10
MAX_TEXT = 2000


@transaction.atomic
def connect(
    viewer: Viewer,
    name: str,
    url: str,
    *,
    token: str = "",
    username: str = "",
    password: str = "",
    labels: Mapping[str, str] | None = None,
    ca_certificate: str = "",
) -> Prometheus:
    """Without a new credential the stored one is kept, but never sent to another URL."""
    cluster = cluster_admin.managed(viewer, name, everywhere=True)
    url, credential = _url(url), _credential(token, username, password)
    settings = {"labels": _labels(labels or {}), "ca_certificate": _authority(ca_certificate)}
    old = _forget(cluster)
    if old and old.url == url:
        credential = credential or old.credential
    new = Prometheus.objects.create(cluster=cluster, url=url, credential=credential, **settings)
    before, after = _audited(old) if old else None, _audited(new)
    audit.record(viewer, "prometheus.connect", name, cluster=cluster, before=before, after=after)
    feed.publish(cluster.pk, [TOPIC])
    return new


@transaction.atomic
def disconnect(viewer: Viewer, name: str) -> None:
    cluster = cluster_admin.managed(viewer, name, everywhere=True)
    if old := _forget(cluster):
        audit.record(viewer, "prometheus.disconnect", name, cluster=cluster, before=_audited(old))
        feed.publish(cluster.pk, [TOPIC])


def _forget(cluster: Cluster) -> Prometheus | None:
    """Deleting the row also voids any reading that is under way."""
    old = Prometheus.objects.filter(cluster=cluster).first()
    for model in (Prometheus, GpuUsage, IdleHold):
        model.objects.filter(cluster=cluster).delete()
    return old


def _url(text: str) -> str:
    if len(text) > MAX_TEXT or not is_url(text, ("https", "http")):
        raise Invalid(fields={"url": "Give a URL such as https://prometheus.example.com."})
    parts = urlsplit(text)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise Invalid(fields={"url": "Leave out any query, and give credentials in their fields."})
    return text.rstrip("/")


def _credential(token: str, username: str, password: str) -> str:
    if token and (username or password):
        raise Invalid(fields={"token": "Give a token or a user name and password, not both."})
    if username and not password:
        raise Invalid(fields={"password": "Give the password too."})
    if token:
        if not (token.isascii() and token.isprintable()):
            raise Invalid(fields={"token": "A token is one line of ASCII."})
        header = b"Bearer " + token.removeprefix("Bearer ").encode()
    elif password:
        header = b"Basic " + base64.b64encode(f"{username}:{password}".encode())
    else:
        return ""
    return sealing.seal(header, Prometheus.SEALED_AS)


def _labels(labels: Mapping[str, str]) -> dict[str, str]:
    if len(labels) > MAX_LABELS or any(len(k + v) > MAX_TEXT for k, v in labels.items()):
        raise Invalid(fields={"labels": f"Give up to {MAX_LABELS}, of {MAX_TEXT:,} characters."})
    for name in labels:
        if not re.fullmatch(r"(?!__)[A-Za-z_]\w*", name, re.ASCII):
            raise Invalid(fields={"labels": f"{name[:60]!r} is not a label's name."})
    return dict(labels)


def _authority(pem: str) -> str:
    try:
        if pem:
            x509.load_pem_x509_certificates(pem.encode("ascii"))
    except (ValueError, x509.InvalidVersion):
        raise Invalid(fields={"ca_certificate": "This is not a PEM certificate."}) from None
    if "PRIVATE KEY" in pem:
        raise Invalid(fields={"ca_certificate": "Give the certificate without its key."})
    return pem


def _audited(row: Prometheus) -> dict[str, Any]:
    return {"url": row.url, "labels": row.labels, "has_credential": bool(row.credential)}
