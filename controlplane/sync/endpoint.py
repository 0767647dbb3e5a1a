"""The requests for one resource on one server."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

from msgspec import Raw

from controlplane import kube
from controlplane.sync import wire
from controlplane.sync.resources import Resource
from devices.inventory.events import SourceState

MAX_THROTTLED = 5  # times that a page is asked for again


class Discovery:
    """A server's API groups. One request now and then stands for all its absent resources."""

    def __init__(self, client: kube.Client, max_age: float) -> None:
        self.client = client
        self.max_age = max_age
        self._lock = threading.Lock()
        self._groups: set[str] | None = None
        self._expires = 0.0

    def lacks(self, group: str) -> bool:
        """False too if the server does not say."""
        with self._lock:
            if time.monotonic() >= self._expires:
                self._groups = None
                with suppress(kube.KubeError):
                    served = wire.decode(self.client.get("/apis"), wire.Groups).groups
                    self._groups = {"", *(each.name for each in served)}
                self._expires = time.monotonic() + self.max_age
            return self._groups is not None and group not in self._groups


class Endpoint:
    def __init__(self, discovery: Discovery, resource: Resource) -> None:
        self._discovery = discovery
        self._client = discovery.client
        self._resource = resource
        self._path = ""

    def locate(self, timeout: float) -> str:
        """Find the API version that the server has, and return its newest resource version."""
        *preferred, last = self._resource.paths()
        for self._path in preferred:
            with suppress(kube.NotFound):
                return self.page(1, None, timeout).metadata.version
        self._path = last
        return self.page(1, None, timeout).metadata.version

    def page(self, limit: int, token: str | None, timeout: float) -> wire.Page:
        """If etcd has been compacted since the first page, this one is of a later version."""
        params = {"limit": limit, "continue": token, **self._resource.selectors}
        try:
            answer = self._client.request("GET", self._path, params=params, timeout=timeout)
        except kube.Gone as error:
            if not error.next_page:
                raise
            params["continue"] = error.next_page
            answer = self._client.request("GET", self._path, params=params, timeout=timeout)
        return wire.decode(answer, wire.Page)

    def pages(self, limit: int, timeout: float) -> Iterator[list[Raw]]:
        """One whole list, for a reader that does not go on to watch."""
        *preferred, last = self._resource.paths()
        for self._path in preferred:
            with suppress(kube.NotFound):
                page = self._page_with_retries(limit, None, timeout)
                break
        else:
            self._path = last
            page = self._page_with_retries(limit, None, timeout)
        yield page.items or []
        while page.metadata.next_page:
            page = self._page_with_retries(limit, page.metadata.next_page, timeout)
            yield page.items or []

    def _page_with_retries(self, limit: int, token: str | None, timeout: float) -> wire.Page:
        for _ in range(MAX_THROTTLED):
            try:
                return self.page(limit, token, timeout)
            except kube.Throttled as error:
                time.sleep(min(error.retry_after, timeout))
        return self.page(limit, token, timeout)

    def watch(
        self, cursor: str, seconds: int, grace: float
    ) -> AbstractContextManager[Iterator[bytes]]:
        params: dict[str, str | int | None] = {
            "resourceVersion": cursor,
            "allowWatchBookmarks": True,
            "timeoutSeconds": seconds,
            **self._resource.selectors,
        }
        return self._client.watch(self._path, params, timeout=seconds + grace)

    def diagnose(self, error: kube.KubeError) -> tuple[SourceState, str]:
        """What a failed request says of the source, and the same in words."""
        if self._is_absent(error):
            return SourceState.ABSENT, self._resource.absence()
        if isinstance(error, kube.Forbidden):
            return SourceState.FORBIDDEN, f"{self._resource.missing_rule()} ({error.message})"
        return SourceState.FAILING, error.message

    def _is_absent(self, error: kube.KubeError) -> bool:
        if not self._resource.optional:
            return False
        if isinstance(error, kube.Forbidden):
            # RBAC is asked before routing, so a resource that does not exist is forbidden too.
            return self._discovery.lacks(self._resource.group) or self._is_left_out()
        return isinstance(error, kube.NotFound)

    def _is_left_out(self) -> bool:
        """Whether the server has its group without it, as when its feature gate is off."""
        group, answered = self._resource.group, False
        for version in self._resource.versions if group else ():
            try:
                served = wire.decode(self._client.get(f"/apis/{group}/{version}"), wire.Resources)
            except kube.NotFound:
                continue
            except kube.KubeError:
                return False
            if any(each.name == self._resource.plural for each in served.resources):
                return False
            answered = True
        return answered
