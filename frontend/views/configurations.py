from typing import Any

from devices.models import Role
from devices.queries.configurations import CONFIGURATIONS
from devices.queries.reading import Reading
from frontend.tables import page_of
from frontend.views.base import InventoryPage


class Configurations(InventoryPage):
    template_name = "configurations/list.html"
    parts = {"configurations": "configurations/_list.html"}
    topics = ["configurations", "slots"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {
            "page": page_of(self.request, CONFIGURATIONS, size=20),
            "administered": Reading(self.viewer).clusters_with(Role.ADMINISTRATOR),
        }

    def get_page_context(self) -> dict[str, Any]:
        return {"form": self.filter_bar(CONFIGURATIONS, "q", "handler")}
