"""A client of Slotboard's API. It uses the standard library, which loads in a third of the time."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import parse_qs, quote, urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request, build_opener

import msgspec

from devices.errors import Invalid, NotFound, Refusal, Unavailable

TIMEOUT = 30  # seconds of silence
FILES_TIMEOUT = 600  # Applying may ask a cluster about each of 500 bindings.
PAGE = 1000
LOOPBACK = ("localhost", "127.0.0.1", "::1")

Json = dict[str, Any]


def named_server() -> "Server | None":
    """The one in SLOTBOARD_URL, if that is set."""
    url = os.environ.get("SLOTBOARD_URL", "").strip()
    return Server(url, os.environ.get("SLOTBOARD_TOKEN", "").strip()) if url else None


def required_server() -> "Server":
    if server := named_server():
        return server
    raise Invalid("This command asks a server. Set SLOTBOARD_URL and SLOTBOARD_TOKEN.")


class _NoRedirects(HTTPRedirectHandler):
    """The token would follow, to wherever that is."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class Server:
    def __init__(self, url: str, token: str) -> None:
        try:
            parts = urlsplit(url)
            plain = parts.hostname and parts.port != 0 and not (parts.username or parts.query)
        except ValueError:
            plain = False
        if not (plain and re.fullmatch(r"https?://[!-~]+", url, re.IGNORECASE)):
            raise Invalid("SLOTBOARD_URL is not an address such as https://slotboard.example.com.")
        if not token:
            raise Invalid("SLOTBOARD_TOKEN is not set. Make a token on your account page.")
        if not re.fullmatch(r"[!-~]+", token):
            raise Invalid("SLOTBOARD_TOKEN has spaces, line breaks or letters that no token has.")
        self.url, self._token = url.rstrip("/").removesuffix("/api/v1"), token
        proxies = ProxyHandler({} if parts.hostname in LOOPBACK else None)
        self._opener = build_opener(proxies, _NoRedirects)

    def get(self, path: str, **params: Any) -> Any:
        return self.ask("GET", path, params)

    def pages(self, route: str, filters: Mapping[str, Any]) -> Iterator[list[Json]]:
        """Of `next` it takes only the cursor: behind a proxy, the rest may name another host."""
        params = {"limit": PAGE, **filters}
        while True:
            page = self.ask("GET", route, params)
            if not isinstance(page, dict) or "results" not in page:
                yield page if isinstance(page, list) else [page]
                return
            yield page["results"]
            if not page.get("next"):
                return
            params["cursor"] = parse_qs(urlsplit(page["next"]).query)["cursor"][0]

    def results(self, route: str, **filters: Any) -> list[Json]:
        return [item for page in self.pages(route, filters) for item in page]

    def run(self, route: str, body: Json, tell: Callable[[str], None]) -> Any:
        """Start a job, and wait for its result. Ctrl-C cancels it."""
        job, pause = self.ask("POST", route, body=body), 0.05
        path = f"{route}/{job['id']}"
        try:
            while not job["finished_at"]:
                tell(f"The server's job is {job['state']}: {job['progress']:.0%}")
                time.sleep(pause := min(pause * 1.5, 1))
                job = self.get(path)
        except KeyboardInterrupt:
            with suppress(Refusal):
                self.ask("POST", f"{path}/cancel")
            raise
        if job["state"] != "done":
            raise Unavailable(job["error"] or f"The job was {job['state']}.")
        return job["result"]

    def ask(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, body: Any = None
    ) -> Any:
        """Parameters that are empty are left out. An answer in YAML comes as text."""
        query = urlencode({name: value for name, value in (params or {}).items() if value})
        request = Request(
            f"{self.url}/api/v1/{quote(path.strip('/'))}/{'?' * bool(query)}{query}",
            None if body is None else msgspec.json.encode(body),
            {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"},
            method=method,
        )
        timeout = FILES_TIMEOUT if path.startswith("files/") else TIMEOUT
        try:
            try:
                with self._opener.open(request, timeout=timeout) as response:
                    if response.headers.get_content_type() == "application/yaml":
                        return response.read().decode()
                    return msgspec.json.decode(response.read())
            except HTTPError as error:
                raise self._refusal(error) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            said = getattr(cause, "verify_message", "") or getattr(cause, "strerror", "") or cause
            raise Unavailable(f"Cannot reach {self.url}: {said}.") from None
        except (ValueError, RecursionError):
            raise Unavailable(f"{self.url} does not answer like Slotboard.") from None

    def _refusal(self, error: HTTPError) -> Refusal:
        if 300 <= error.code < 400:
            where = error.headers.get("Location", "").partition("?")[0]
            return Unavailable(f"{self.url} redirects to {where}. Check SLOTBOARD_URL.")
        try:
            said = msgspec.json.decode(error.read(), type=Json)
            detail = str(said["detail"])
        except (msgspec.DecodeError, RecursionError, KeyError):
            return Unavailable(f"{self.url} answered {error.code}, and not as Slotboard would.")
        if error.code == 401:
            return Invalid(f"{self.url} refused SLOTBOARD_TOKEN. {detail}")
        if error.code == 404:
            return NotFound(detail)
        if error.code >= 500:
            return Unavailable(detail)
        return Invalid(detail, fields=said.get("fields"))
