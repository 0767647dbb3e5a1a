"""Devices as a slot grid or a table, and one device."""

from typing import Any

from devices.bindings.queries.listings import BINDINGS
from devices.core.reading import Reading
from devices.fleet.queries.devices import DEVICES, Device
from devices.fleet.queries.dra import RESOURCE_CLAIMS
from devices.fleet.queries.former import FORMER_DEVICES
from devices.health.queries.records import TOPIC
from devices.models import Role
from frontend.cells import slot_grid
from frontend.tables import paginate
from frontend.timeline import timeline
from frontend.views.base import InventoryPage, ListPage
from frontend.views.findings import headlines
from frontend.views.health import story_context

SLOTS_SHOWN = 256
FORMER_SHOWN = 10


class Devices(ListPage):
    template_name = "devices/list.html"
    parts = {"devices": "devices/_devices.html"}
    topics = ["utilisation", "devices"]
    listing = DEVICES
    offered = ("q", "model", "selector", "resource", "node", "pod", "state", "service", "source")
    size = 96  # a multiple of the usual numbers of devices in a node

    def get_context(self) -> dict[str, Any]:
        context = super().get_context()
        return context | {
            "groups": slot_grid(context["page"]),
            "former": self._former(),
            "states": {slot.state for device in context["page"] for slot in device.slots},
        }

    def _former(self) -> list[Any]:
        """Those that have left, if they answer to what was searched for."""
        asked = {name: self.request.GET.get(name, "") for name in ("q", "name", "cluster", "node")}
        wanted = asked["q"].strip() or asked["name"].strip()
        return FORMER_DEVICES.page(self.viewer, asked, limit=FORMER_SHOWN).results if wanted else []


class DevicePage(InventoryPage):
    template_name = "devices/device.html"
    parts = {
        "heading": "devices/_heading.html",
        "findings": "findings/_headlines.html",
        "service": "health/_service.html",
        "slots": "devices/_slots.html",
        "claims": "dra/_of_device.html",
        "timeline": "history/_timeline.html",
        "story": "health/_story.html",
        "identity": "devices/_identity.html",
        "hardware": "health/_hardware.html",
        "bindings": "bindings/_of_device.html",
    }
    topics = ["utilisation", "telemetry", "gaps", "bindings", "resource-claims", "device:{id}"]

    def get_topics(self) -> list[str]:
        topics = [*super().get_topics(), *(f"device:{d.id}" for d in self.context["story"].former)]
        if record := self.context["record"]:
            drain = record.guard and record.guard.simulation
            topics += [TOPIC, f"node:{record.node}", f"device:{record.device_id}", f"job:{drain}"]
        return topics

    def get_context(self) -> dict[str, Any]:
        told = story_context(self.viewer, pk := self.kwargs["id"])
        former = next((each for each in told["story"].former if each.id == pk), None)
        device, period = former or DEVICES.get(self.viewer, pk), self.request.GET.get("period", "")
        context = {
            **super().get_context(),
            **told,
            **headlines(self.viewer, {"device": pk}),
            "device": device,
            "timeline": timeline(self.viewer, device, told["story"], period),
            "bindings": BINDINGS.page(self.viewer, {"uses": pk}).results,
        }
        if isinstance(device, Device):
            claims = RESOURCE_CLAIMS.page(self.viewer, {"device": pk}) if device.pool else None
            context["slots"] = paginate(self.request, device.slots, SLOTS_SHOWN)
            context["resource_claims"] = claims and claims.results
        return context

    def get_page_context(self) -> dict[str, Any]:
        operated = Reading(self.viewer).clusters_with(Role.OPERATOR)
        return {"may_label": self.context["device"].cluster in operated}
