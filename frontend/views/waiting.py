"""Waiting workloads, and one wait."""

from typing import Any

from devices.waiting.queries.listings import WAITING, count_by_stage
from devices.waiting.rules.diagnosis import Stage
from frontend.views.base import InventoryPage, ListPage


class WaitingList(ListPage):
    template_name = "waiting/list.html"
    parts = {"table": "waiting/_list.html"}
    topics = ["waiting"]
    listing = WAITING
    offered = ("q", "namespace", "outlook", "devices", "state")

    def get_context(self) -> dict[str, Any]:
        context = super().get_context()
        counts = count_by_stage(self.viewer, self.request.GET.dict() | {"stage": ""})
        return context | {"stages": [(stage.value, counts[stage]) for stage in Stage]}


class WaitPage(InventoryPage):
    template_name = "waiting/wait.html"
    parts = {"wait": "waiting/_wait.html"}
    topics = ["waiting"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"wait": WAITING.get(self.viewer, self.kwargs["id"])}
