"""Requests and watches. Answers stay bytes: the library's model objects cost 20 times the CPU."""

import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, ProxyError

from controlplane.kube import transport
from controlplane.kube.credentials import Credential, Credentials, impersonation
from controlplane.kube.errors import Garbled, KubeconfigError, Unreachable, refusal
from controlplane.kube.kubeconfig import Target, resolve

CONNECT_TIMEOUT = 10
READ_TIMEOUT = 30  # of silence, not for the whole answer
MAX_ANSWER = 256 * 2**20
MAX_EVENT = 16 * 2**20  # etcd stores objects of 1.5 MiB by default
CHUNK = 2**18

Params = Mapping[str, str | int | bool | None]


def connect(kubeconfig: Path | None = None, context: str | None = None) -> "Client":
    """A client for a context, found as kubectl would find it, or raise KubeconfigError.

    Reads files only: the first request runs any credential plugin.
    """
    return Client(resolve(kubeconfig, context))


class _Metadata(msgspec.Struct):
    uid: str


class _Namespace(msgspec.Struct):
    metadata: _Metadata


class Client:
    """One server, as one user. Safe to share between threads. Every failure is a KubeError."""

    def __init__(self, target: Target) -> None:
        url = transport.address(target.server)
        local = transport.is_loopback(url)
        self.server = url.url
        self._target = target
        self._credentials = Credentials(target)
        self._private = url.scheme == "https" or local
        self._headers = impersonation(target.user)
        self._headers.update({"Accept": "application/json", "User-Agent": "slotboard"})
        if not local and not target.server.disable_compression:
            self._headers["Accept-Encoding"] = "gzip"
        self._lock = threading.Lock()
        self._certificate = b"" if target.user.exec else self._credentials.current().certificate
        self._pool = transport.open_pool(target.server, self._certificate)
        self._reading: set[BaseHTTPResponse] = set()
        self._closed = False

    def get(self, path: str, **params: str | int | bool | None) -> bytes:
        return self.request("GET", path, params=params)

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        content_type: str = "application/json",
        params: Params | None = None,
        timeout: float = READ_TIMEOUT,
    ) -> bytes:
        """Send `body` (bytes, or anything that encodes as JSON), and return the answer's.

        Parameters that are None are left out. Nothing is retried, except after a 401.
        """
        if body is not None and not isinstance(body, bytes):
            body = msgspec.json.encode(body)
        with self._exchange(method, path, params, timeout, body, content_type) as response:
            return _read(response)

    @contextmanager
    def watch(self, path: str, params: Params, *, timeout: float) -> Iterator[Iterator[bytes]]:
        """Open a watch, and give its lines. Silence for `timeout` seconds is Unreachable."""
        with self._exchange("GET", path, {**params, "watch": True}, timeout) as response:
            yield _lines(response)

    def cluster_uid(self, *, timeout: float = READ_TIMEOUT) -> str:
        """The cluster's identity: the UID of its kube-system namespace."""
        answer = self.request("GET", "/api/v1/namespaces/kube-system", timeout=timeout)
        try:
            return msgspec.json.decode(answer, type=_Namespace).metadata.uid
        except (ValueError, RecursionError):
            raise Garbled(f"{self.server} does not answer like a Kubernetes API server.") from None

    def close(self) -> None:
        """Drop all connections. Threads that are reading an answer wake up."""
        with self._lock:
            self._closed = True
            for response in self._reading:
                with suppress(OSError, RuntimeError, ValueError):  # It has just ended.
                    response.shutdown()
            self._pool.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _exchange(
        self,
        method: str,
        path: str,
        params: Params | None,
        timeout: float,
        body: bytes | None = None,
        content_type: str = "",
    ) -> Iterator[BaseHTTPResponse]:
        url = self.server + path + _query(params or {})
        headers = self._headers.copy()
        if body is not None:
            headers["Content-Type"] = content_type
        for may_renew in (True, False):
            credential = self._credentials.current()
            if credential.authorization and self._private:
                headers["Authorization"] = credential.authorization
            try:
                response = self._pool_for(credential).urlopen(
                    method,
                    url,
                    body=body,
                    headers=headers,
                    timeout=urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT), read=timeout),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
                with self._interruptible(response):
                    if 200 <= response.status < 300:
                        yield response
                        return
                    wait = response.headers.get("Retry-After", "")
                    refused = refusal(_read(response), status=response.status, retry_after=wait)
            except HTTPError as error:
                self._pool.clear()  # Idle connections may have died as silently as this one.
                raise Unreachable(f"Cannot reach {self.server}: {cause_of(error)}.") from None
            if refused.status != 401 or not may_renew:
                raise refused
            self._credentials.forget(credential)

    def _pool_for(self, credential: Credential) -> urllib3.PoolManager:
        with self._lock:
            self._refuse_if_closed()
            if credential.certificate != self._certificate:
                # A connection keeps the certificate with which it was made.
                try:
                    pool = transport.open_pool(self._target.server, credential.certificate)
                except KubeconfigError:
                    self._credentials.forget(credential)
                    raise
                self._pool.clear()
                self._pool, self._certificate = pool, credential.certificate
            return self._pool

    @contextmanager
    def _interruptible(self, response: BaseHTTPResponse) -> Iterator[None]:
        try:
            with self._lock:
                self._refuse_if_closed()
                self._reading.add(response)
            yield
        finally:
            with self._lock:
                self._reading.discard(response)
            # An answer that was read to its end has already given its connection back.
            response.close()
            response.release_conn()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise Unreachable(f"The connection to {self.server} was closed.")


def _query(params: Params) -> str:
    given = {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in params.items()
        if value is not None
    }
    return f"?{urlencode(given)}" if given else ""


def _read(response: BaseHTTPResponse) -> bytes:
    chunks, size = [], 0
    for chunk in response.stream(CHUNK):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_ANSWER:
            raise Garbled(f"The server's answer is larger than {MAX_ANSWER >> 20} MiB.")
    return b"".join(chunks)


def _lines(response: BaseHTTPResponse) -> Iterator[bytes]:
    pending = bytearray()
    while chunk := response.read1(CHUNK, decode_content=True):
        *ends, rest = chunk.split(b"\n")
        if len(pending) + len(ends[0] if ends else rest) > MAX_EVENT:
            raise Garbled(f"A watch event is larger than {MAX_EVENT >> 20} MiB.")
        for end in ends:
            if line := (bytes(pending) + end).strip():
                yield line
            pending.clear()
        pending += rest
    if pending.strip():
        yield bytes(pending)


def cause_of(error: Exception) -> str:
    """What went wrong at the bottom. urllib3's own words may quote a proxy's password."""
    root: BaseException = error
    while deeper := root.__cause__ or root.__context__:
        root = deeper
        if isinstance(root, OSError) and root.errno:
            break
    if isinstance(root, ssl.SSLCertVerificationError):
        cause = f"its certificate is not trusted ({root.verify_message})"
    elif isinstance(root, ssl.SSLError):
        cause = f"TLS failed ({root.reason})"
    elif isinstance(root, TimeoutError):
        cause = "it did not answer in time"
    elif isinstance(root, OSError):
        cause = root.strerror or str(root)
    else:
        cause = "the connection broke off"
    return f"{cause} (at the proxy)" if isinstance(error, ProxyError) else cause
