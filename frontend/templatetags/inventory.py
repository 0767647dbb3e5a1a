"""Links to nodes, pods and devices, and the marks that their rows share."""

from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from devices.fleet.queries.devices import Device
from devices.fleet.queries.slots import Holder
from devices.inventory.slots import PINNED_CPUS
from devices.sources.gpus import without_vendor
from frontend import cells, links, wording
from frontend.templatetags.ui import ago, badge, known
from frontend.wording import shorten

register = template.Library()
register.simple_tag(links.node_url)
register.simple_tag(links.pod_url)
register.simple_tag(links.device_url)
register.simple_tag(links.pod_key)
register.filter(cells.holder_name)

LONGEST_ID = 32
LONGEST_TILE_NAME = 16
PHASE_TONES = {"Running": "good", "Pending": "warn", "Failed": "fault", "Unknown": "warn"}
LEGEND = (
    *("free", "held", "reserved", "shared", "simulated", "releasing"),
    *("leaked", "conflict", "unhealthy", "unknown"),
)


@register.simple_tag
def node_link(cluster: str, node: str, selected_pod: str = "") -> SafeString:
    url = links.node_url(cluster, node, selected_pod)
    return format_html('<a class="nowrap" href="{}">{}</a>', url, node)


@register.simple_tag
def list_url(path: str, **filters: object) -> str:
    query = urlencode({name: value for name, value in filters.items() if value}, safe="/")
    return f"{path}?{query}" if query else path


@register.simple_tag
def last_seen(row: Any) -> str:
    """The date that goes with the `stale` class. Nothing if the row is current."""
    if not row.stale:
        return ""
    when = format_html("last seen {}", ago(row.last_seen)) if row.last_seen else "not confirmed"
    return badge(format_html("<span>{}</span>", when), "warn", "clock")


@register.simple_tag
def phase(name: str, count: int | None = None) -> SafeString:
    return badge(name if count is None else f"{count:,} {name}", PHASE_TONES.get(name, ""))


@register.filter
def at(mapping: Mapping[str, object], key: str) -> object:
    return mapping.get(key)


@register.filter
def resource_name(resource: str) -> str:
    return "pinned CPUs" if resource == PINNED_CPUS else resource


@register.filter
def short_resource(resource: str) -> str:
    return "CPUs" if resource == PINNED_CPUS else resource.rpartition("/")[2]


@register.filter
def gpus(amount: float | None) -> object:
    """A number of GPUs, with decimals only where slices or shares make a fraction."""
    return known(None) if amount is None else wording.gpus(amount)


@register.filter
def short_model(model: str) -> str:
    return without_vendor(model)


@register.filter
def short_id(name: str) -> str:
    return shorten(name) if len(name) > LONGEST_ID else name


@register.filter
def keep_end(name: str) -> str:
    """Lets a long name be cut in the middle: replicas differ only in their last five letters."""
    if len(name) <= LONGEST_TILE_NAME:
        return name
    return format_html("<span>{}</span>{}", name[:-5], name[-5:])


@register.filter
def pairs(mapping: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """In a template, `mapping.items` would find a label or property that is named `items`."""
    return list(mapping.items())


@register.filter
def unhealthy(counts: Any) -> int:
    return int(counts.total - counts.healthy)


@register.filter
def slot_summary(device: Device) -> str:
    return cells.tally(slot.state for slot in device.slots)


@register.filter
def holders(device: Device) -> list[Holder]:
    """Each once, however many of its slots it holds."""
    every = (holder for slot in device.slots for holder in slot.holders)
    return list({(h.node, h.namespace, h.pod, h.hidden): h for h in every}.values())


@register.inclusion_tag("slots/legend.html")
def legend(states: Collection[str]) -> dict[str, Any]:
    return {"entries": [(state, cells.SYMBOLS.get(state)) for state in LEGEND if state in states]}
