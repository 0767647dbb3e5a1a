"""Devices as a slot grid or a table, and one device."""

from typing import Any

from devices.queries.browsing import DEVICE_COLUMNS
from devices.queries.devices import DEVICES
from frontend.cells import slot_grid
from frontend.tables import page_of, paginate
from frontend.views.base import InventoryPage

DEVICES_SHOWN = 96  # a multiple of the usual numbers of devices in a node
SLOTS_SHOWN = 256


class Devices(InventoryPage):
    template_name = "devices/list.html"
    parts = {"devices": "devices/_devices.html"}
    topics = ["utilisation", "devices"]

    def get_context(self) -> dict[str, Any]:
        page = page_of(self.request, DEVICES, DEVICE_COLUMNS, size=DEVICES_SHOWN)
        return super().get_context() | {
            "page": page,
            "groups": slot_grid(page),
            "states": {slot.state for device in page for slot in device.slots},
        }

    def get_page_context(self) -> dict[str, Any]:
        return {"form": self.filter_bar(DEVICES, "q", "resource", "node", "state", "source")}


class DevicePage(InventoryPage):
    template_name = "devices/device.html"
    parts = {
        "heading": "devices/_heading.html",
        "slots": "devices/_slots.html",
        "identity": "devices/_identity.html",
    }
    topics = ["utilisation", "device:{id}"]

    def get_context(self) -> dict[str, Any]:
        device = DEVICES.get(self.viewer, self.kwargs["id"])
        slots = paginate(self.request, device.slots, SLOTS_SHOWN)
        return super().get_context() | {"device": device, "slots": slots}
