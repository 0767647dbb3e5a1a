from typing import Any

from devices.configurations.queries.listings import CONFIGURATIONS
from devices.core.reading import Reading
from devices.models import Role
from frontend.views.base import ListPage


class Configurations(ListPage):
    template_name = "configurations/list.html"
    parts = {"configurations": "configurations/_list.html"}
    topics = ["configurations", "slots"]
    listing = CONFIGURATIONS
    offered = ("q", "handler")
    size = 20

    def get_context(self) -> dict[str, Any]:
        administered = Reading(self.viewer).clusters_with(Role.ADMINISTRATOR)
        return super().get_context() | {"administered": administered}
