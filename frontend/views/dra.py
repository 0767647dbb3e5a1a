"""DRA's claims, pools and classes."""

from typing import Any, NamedTuple

from devices.queries.dra import DEVICE_CLASSES, POOLS, RESOURCE_CLAIMS
from devices.queries.listing import Listing
from frontend.tables import page_of
from frontend.views.base import InventoryPage


class Tab(NamedTuple):
    route: str
    listing: Listing
    filters: tuple[str, ...]


TABS = {
    "": Tab("resource-claims", RESOURCE_CLAIMS, ("q", "namespace", "state")),
    "pools": Tab("pools", POOLS, ("q", "node", "complete")),
    "classes": Tab("device-classes", DEVICE_CLASSES, ("q",)),
}


class Dra(InventoryPage):
    template_name = "dra/list.html"
    parts = {"table": "dra/_list.html"}
    topics = ["resource-claims", "pools"]

    @property
    def tab(self) -> Tab:
        return TABS.get(self.request.GET.get("view", ""), TABS[""])

    def get_context(self) -> dict[str, Any]:
        page = page_of(self.request, self.tab.listing)
        return super().get_context() | {"page": page, "route": self.tab.route}

    def get_page_context(self) -> dict[str, Any]:
        return {"form": self.filter_bar(self.tab.listing, *self.tab.filters)}
