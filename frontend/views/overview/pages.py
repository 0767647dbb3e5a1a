from typing import Any

from devices.overview.queries.totals import overview
from frontend.views.base import InventoryPage
from frontend.views.findings import headlines


class Overview(InventoryPage):
    template_name = "overview/page.html"
    parts = {
        "findings": "findings/_headlines.html",
        "resources": "overview/_resources.html",
        "clusters": "overview/_clusters.html",
    }
    topics = ["nodes", "slots", "findings"]

    def get_context(self) -> dict[str, Any]:
        cluster = self.request.GET.get("cluster")
        findings = headlines(self.viewer, {"cluster": cluster} if cluster else {})
        return (
            super().get_context() | findings | {"overview": overview(self.viewer, self.request.GET)}
        )
