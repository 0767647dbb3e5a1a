"""Workloads, their pods, and one pod."""

from operator import attrgetter
from typing import Any

from django.http import HttpRequest

from devices.admissions.queries import REJECTIONS
from devices.claims.queries.listings import CLAIMS
from devices.core.listing import Listing, Params
from devices.errors import NotFound
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.dra import RESOURCE_CLAIMS
from devices.fleet.queries.workloads import PODS, WORKLOADS
from devices.history.queries.holdings import HOLDINGS
from devices.waiting.queries.listings import WAITING
from devices.waiting.rules.waits import Waiting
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
    topics = ["workloads", "waiting"]
    offered = ("q", "namespace", "model", "resource", "phase", "misaligned")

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
    """A pod that has left the cluster keeps its page for as long as a ledger names it."""

    template_name = "workloads/pod.html"
    parts = {"heading": "workloads/_heading.html", "pod": "workloads/_pod.html"}
    topics = ["utilisation", "workloads", "slots", "waiting", "resource-claims", "history"]

    def get_context(self) -> dict[str, Any]:
        cluster, namespace, name = (self.kwargs[key] for key in ("cluster", "namespace", "name"))
        holder = {"cluster": cluster, "namespace": namespace, "pod": name}
        context = super().get_context() | {"named": self.kwargs}
        namesakes = PODS.page(self.viewer, self.kwargs).results
        # Until a relist ends, a pod that was replaced is stored beside its successor.
        dated = filter(attrgetter("created_at"), namesakes)
        pod = max(dated, key=attrgetter("created_at"), default=next(iter(namesakes), None))
        if pod is None or pod.phase in ("Succeeded", "Failed"):
            context["past"] = past = {
                "holdings": HOLDINGS.page(self.viewer, holder).results,
                "claims": CLAIMS.page(self.viewer, holder).results,
                "refusals": REJECTIONS.page(self.viewer, holder, limit=1).results,
                "waits": self._waits(kind="Pod", state="ended"),
            }
            if pod is None and not any(past.values()):
                raise NotFound(
                    f"There is no pod {namespace}/{name} in {cluster}, nor a record of one."
                )
        if pod is None:
            return context
        held = list(DEVICES.each(self.viewer, holder))
        waits = (
            self._waits(kind=pod.owner_kind, name=pod.owner_name) if pod.phase == "Pending" else []
        )
        return context | {
            "pod": pod,
            "groups": slot_grid(held),
            "usages": by_slot(held),
            "wait": next(iter(waits), None),
            "resource_claims": list(RESOURCE_CLAIMS.each(self.viewer, holder)),
        }

    def _waits(self, **filters: str) -> list[Waiting]:
        return WAITING.page(self.viewer, self.kwargs | filters, limit=5).results
