from typing import Any

from devices.queries.totals import overview
from frontend.views.base import InventoryPage


class Overview(InventoryPage):
    template_name = "overview/page.html"
    parts = {"resources": "overview/_resources.html", "clusters": "overview/_clusters.html"}
    topics = ["nodes", "slots", "findings"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"overview": overview(self.viewer, self.request.GET)}
