from typing import Any

from devices.queries.clusters import PROBLEMS
from frontend.tables import page_of
from frontend.views.base import InventoryPage


class Clusters(InventoryPage):
    template_name = "clusters/list.html"
    parts = {"clusters": "clusters/_clusters.html", "problems": "clusters/_problems.html"}

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"problems": page_of(self.request, PROBLEMS)}
