"""Devices as a slot grid or a table, and one device."""

from typing import Any

from devices.bindings.queries.listings import BINDINGS
from devices.core.reading import Reading
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.dra import RESOURCE_CLAIMS
from devices.models import Role
from frontend.cells import slot_grid
from frontend.tables import paginate
from frontend.timeline import timeline
from frontend.views.base import InventoryPage, ListPage
from frontend.views.findings import headlines

SLOTS_SHOWN = 256


class Devices(ListPage):
    template_name = "devices/list.html"
    parts = {"devices": "devices/_devices.html"}
    topics = ["utilisation", "devices"]
    listing = DEVICES
    offered = ("q", "model", "selector", "resource", "node", "pod", "state", "source")
    size = 96  # a multiple of the usual numbers of devices in a node

    def get_context(self) -> dict[str, Any]:
        context = super().get_context()
        return context | {
            "groups": slot_grid(context["page"]),
            "states": {slot.state for device in context["page"] for slot in device.slots},
        }


class DevicePage(InventoryPage):
    template_name = "devices/device.html"
    parts = {
        "heading": "devices/_heading.html",
        "findings": "findings/_headlines.html",
        "slots": "devices/_slots.html",
        "claims": "dra/_of_device.html",
        "timeline": "history/_timeline.html",
        "identity": "devices/_identity.html",
        "bindings": "bindings/_of_device.html",
    }
    topics = ["utilisation", "gaps", "bindings", "resource-claims", "device:{id}"]

    def get_context(self) -> dict[str, Any]:
        device = DEVICES.get(self.viewer, self.kwargs["id"])
        slots = paginate(self.request, device.slots, SLOTS_SHOWN)
        claims = RESOURCE_CLAIMS.page(self.viewer, {"device": device.id}) if device.pool else None
        return super().get_context() | {
            "device": device,
            "timeline": timeline(self.viewer, device, self.request.GET.get("period", "")),
            **headlines(self.viewer, {"device": device.id}),
            "slots": slots,
            "resource_claims": claims and claims.results,
            "bindings": BINDINGS.page(self.viewer, {"uses": device.id}).results,
        }

    def get_page_context(self) -> dict[str, Any]:
        operated = Reading(self.viewer).clusters_with(Role.OPERATOR)
        return {"may_label": self.context["device"].cluster in operated}
