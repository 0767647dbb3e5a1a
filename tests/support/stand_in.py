"""A scriptable stand-in for an API server, for faults that a real one cannot be made to show."""

import json
import socket
import ssl
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

NODES = "/api/v1/nodes"
PODS = "/api/v1/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/slotboard/leases"
IDENTITY = "/api/v1/namespaces/kube-system"


def kubeconfig(url, user=None, name="site", **cluster):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": url, **cluster}}],
        "users": [{"name": name, "user": {"token": "stand-in-token"} if user is None else user}],
    }


def status(code, message="", **headers):
    """A scripted answer: an HTTP error."""
    return lambda request: request.answer({"code": code, "message": message}, code, **headers)


def stream(*events):
    """A scripted answer: a watch that sends these objects or bytes, and ends."""
    return lambda request: request.stream(events)


def silence(request):
    """A scripted answer: a watch that opens, then neither sends nor ends."""
    request.stream(request.site.hang())


class StandIn(ThreadingHTTPServer):
    """Lists and watches the collections in `served`; any other path is a plain 404."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Request)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.uid = str(uuid.uuid4())
        self.served = {NODES: {}, PODS: {}, LEASES: {}}
        self.requests = []
        self.hanging = False
        self.version = 100
        self._scripts = []
        self._events = []
        self._news = threading.Condition()
        self._closed = threading.Event()

    def __enter__(self):
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        with suppress(OSError):
            socket.create_connection(self.server_address).close()  # Wakes it.
        self._accepting.join()
        self.server_close()

    def _accept(self):
        """`serve_forever` polls, and hundreds of those would fill a core."""
        while not self._closed.is_set():
            self.handle_request()

    def kubeconfig(self, folder, user=None, **cluster):
        file = folder / f"kubeconfig-{self.server_port}"
        file.write_text(json.dumps(kubeconfig(self.url, user, **cluster)))
        return file

    def put(self, path, manifest, *, deleted=False, silently=False):
        """Add, change or delete an object. `silently`, only a new list shows it."""
        with self._news:
            self.version += 1
            meta = manifest["metadata"] | {"resourceVersion": str(self.version)}
            stored = manifest | {"metadata": meta}
            self.served.setdefault(path, {})[meta["name"]] = stored
            if deleted:
                del self.served[path][meta["name"]]
            if not silently:
                event = {"type": "DELETED" if deleted else "MODIFIED", "object": stored}
                self._events.append((self.version, path, event))
                self._news.notify_all()

    def script(self, path, answer, *, having="", times=1):
        """Give this answer to the next requests for a path that have a certain parameter."""
        self._scripts += [(path, having, answer)] * times

    def forget_scripts(self):
        self._scripts.clear()

    def asked(self, path, **query):
        """The requests so far for a path, with these parameters."""
        return [r for r in self.requests if r.route == path and query.items() <= r.query.items()]

    def hang(self):
        self._closed.wait()
        yield from ()

    def respond(self, request):
        self.requests.append(request)
        if self.hanging:
            self._closed.wait()
        elif answer := self._scripted(request):
            answer(request)
        elif request.route == IDENTITY:
            request.answer({"metadata": {"uid": self.uid}})
        elif request.route == "/apis":
            groups = {path.split("/")[2] for path in self.served if path.startswith("/apis/")}
            request.answer({"groups": [{"name": name} for name in groups]})
        elif request.route not in self.served:
            request.answer(b"404 page not found", 404)
        elif "watch" in request.query:
            request.stream(self._changes(request))
        else:
            request.answer(self._page(request))

    def _scripted(self, request):
        with self._news:
            for index, (path, having, _) in enumerate(self._scripts):
                if path == request.route and (not having or having in request.query):
                    return self._scripts.pop(index)[2]
        return None

    def _page(self, request):
        with self._news:
            items, version = list(self.served[request.route].values()), str(self.version)
        start = int(request.query.get("continue", 0))
        end = start + int(request.query.get("limit", len(items)))
        more = {"continue": str(end)} if end < len(items) else {}
        return {"metadata": {"resourceVersion": version, **more}, "items": items[start:end]}

    def _changes(self, request):
        seen = int(request.query["resourceVersion"])
        deadline = time.monotonic() + int(request.query["timeoutSeconds"])
        while (left := deadline - time.monotonic()) > 0 and not self._closed.is_set():
            with self._news:
                fresh = [e for v, path, e in self._events if v > seen and path == request.route]
                seen = max(seen, self.version)
                if not fresh:
                    self._news.wait(left)
            yield from fresh


class _Exchange:
    """One request, and the means to answer it."""

    def __init__(self, handler):
        url = urlsplit(handler.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.site, self.headers, self.at = handler.server, handler.headers, time.monotonic()
        self.body = handler.rfile.read(int(self.headers.get("Content-Length", 0)))
        secure = isinstance(handler.connection, ssl.SSLSocket)
        self.certificate = handler.connection.getpeercert() if secure else None
        self._handler = handler

    def answer(self, body, code=200, **headers):
        content = _bytes(body)
        self._begin(code, Content_Length=len(content), **headers)
        self._handler.wfile.write(content)

    def stream(self, events):
        self._begin(200, Transfer_Encoding="chunked")
        for event in events:
            chunk = event if isinstance(event, bytes) else _bytes(event) + b"\n"
            self._handler.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self._handler.wfile.write(b"0\r\n\r\n")

    def write(self, data):
        """Raw bytes, for an answer that is slow or broken before its body."""
        self._handler.wfile.write(data)

    def hang_up(self):
        self._handler.close_connection = True

    def _begin(self, code, **headers):
        self._handler.send_response_only(code)
        for name, value in headers.items():
            self._handler.send_header(name.replace("_", "-"), value)
        self._handler.end_headers()


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # The client went away.
            super().handle()

    def do_GET(self):
        self.server.respond(_Exchange(self))

    do_POST = do_GET


def _bytes(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


@pytest.fixture
def remote():
    with StandIn() as server:
        yield server
