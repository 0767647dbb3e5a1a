"""DRA's claims, pools and classes."""

from typing import Any, NamedTuple

from devices.core.listing import Listing
from devices.fleet.queries.dra import DEVICE_CLASSES, POOLS, RESOURCE_CLAIMS
from frontend.views.base import ListPage


class Tab(NamedTuple):
    route: str
    listing: Listing
    offered: tuple[str, ...]


TABS = {
    "": Tab("resource-claims", RESOURCE_CLAIMS, ("q", "namespace", "state")),
    "pools": Tab("pools", POOLS, ("q", "node", "complete")),
    "classes": Tab("device-classes", DEVICE_CLASSES, ("q",)),
}


class Dra(ListPage):
    template_name = "dra/list.html"
    parts = {"table": "dra/_list.html"}
    topics = ["resource-claims", "pools", "waiting"]

    def setup(self, *args: Any, **kwargs: Any) -> None:
        super().setup(*args, **kwargs)
        tab = TABS.get(self.request.GET.get("view", ""), TABS[""])
        self.route, self.listing, self.offered = tab

    def get_context(self) -> dict[str, Any]:
        listings = {view: tab.listing for view, tab in TABS.items()}
        return super().get_context() | {"route": self.route, "listings": listings}
