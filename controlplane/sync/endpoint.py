"""The requests for one resource on one server."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

from controlplane import kube
from controlplane.sync import wire
from controlplane.sync.resources import Resource
from devices.inventory.events import SourceState


class Endpoint:
    def __init__(self, client: kube.Client, resource: Resource) -> None:
        self._client = client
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
        params = {"limit": limit, "continue": token, "labelSelector": self._resource.label_selector}
        answer = self._client.request("GET", self._path, params=params, timeout=timeout)
        return wire.decode(answer, wire.Page)

    def watch(
        self, cursor: str, seconds: int, grace: float
    ) -> AbstractContextManager[Iterator[bytes]]:
        params = {
            "resourceVersion": cursor,
            "allowWatchBookmarks": True,
            "timeoutSeconds": seconds,
            "labelSelector": self._resource.label_selector,
        }
        return self._client.watch(self._path, params, timeout=seconds + grace)

    def diagnose(self, error: kube.KubeError) -> tuple[SourceState, str]:
        """What a failed request says of the source, and the same in words."""
        if self._is_absent(error):
            return SourceState.ABSENT, f"The cluster does not serve {self._resource.name}."
        if isinstance(error, kube.Forbidden):
            return SourceState.FORBIDDEN, f"{self._resource.missing_rule()} ({error.message})"
        return SourceState.FAILING, error.message

    def _is_absent(self, error: kube.KubeError) -> bool:
        if not self._resource.optional:
            return False
        if isinstance(error, kube.Forbidden):
            # RBAC is asked before routing, so a resource that does not exist is forbidden too.
            with suppress(kube.KubeError):
                served = wire.decode(self._client.get("/apis"), wire.Groups).groups
                return all(group.name != self._resource.group for group in served)
        return isinstance(error, kube.NotFound)
