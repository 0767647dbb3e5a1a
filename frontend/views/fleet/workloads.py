"""Workloads, their pods, and one pod."""

from operator import attrgetter
from typing import Any

from django.http import HttpRequest

from devices.core.listing import Listing, Params
from devices.errors import NotFound
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.workloads import PODS, WORKLOADS
from frontend.cells import slot_grid
from frontend.views.base import InventoryPage, ListPage
from frontend.views.utilisation import by_slot


def listed(request: HttpRequest) -> tuple[Listing, dict[str, str]]:
    """What `?view=` asks for. Most pods have no device, so the first view leaves those out."""
    params = request.GET.dict()
    match params.get("view"):
        case "pods":
            return PODS, params
        case "all":
            return WORKLOADS, params
    return WORKLOADS, {"devices": "true"} | params


class Workloads(ListPage):
    template_name = "workloads/list.html"
    parts = {"table": "workloads/_table.html"}
    topics = ["workloads"]
    offered = ("q", "namespace", "resource", "phase", "misaligned")

    def setup(self, *args: Any, **kwargs: Any) -> None:
        super().setup(*args, **kwargs)
        self.listing, self._params = listed(self.request)

    def get_params(self) -> Params:
        return self._params

    def get_context(self) -> dict[str, Any]:
        shown = {"of_pods": self.listing is PODS, "with_devices": self._params.get("devices")}
        listings = {"": WORKLOADS, "all": WORKLOADS, "pods": PODS}
        return super().get_context() | shown | {"listings": listings}


class PodPage(InventoryPage):
    template_name = "workloads/pod.html"
    parts = {"heading": "workloads/_heading.html", "pod": "workloads/_pod.html"}
    topics = ["utilisation", "workloads", "slots"]

    def get_context(self) -> dict[str, Any]:
        cluster, namespace, name = (self.kwargs[key] for key in ("cluster", "namespace", "name"))
        namesakes = PODS.page(self.viewer, self.kwargs).results
        if not namesakes:
            raise NotFound(f"There is no pod {namespace}/{name} in {cluster}. It may have ended.")
        # Until a relist ends, a pod that was replaced is stored beside its successor.
        dated = filter(attrgetter("created_at"), namesakes)
        pod = max(dated, key=attrgetter("created_at"), default=namesakes[0])
        holder = {"cluster": cluster, "namespace": namespace, "pod": name}
        held = list(DEVICES.each(self.viewer, holder))
        return super().get_context() | {
            "pod": pod,
            "groups": slot_grid(held),
            "usages": by_slot(held),
        }
