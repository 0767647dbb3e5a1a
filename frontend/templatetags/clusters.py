"""How a cluster's sources are worded."""

from django import template
from django.utils.safestring import SafeString

from devices.clusters.queries import Source, can_go_without
from devices.inventory.events import SourceState
from devices.inventory.scheduling import OPTIONAL_KINDS
from frontend.cells import tally
from frontend.templatetags.ui import badge

register = template.Library()

LOOKS = {
    "watching": ("good", "check"),
    "not installed": ("", ""),
    "silent": ("warn", "clock"),
    "not granted": ("warn", ""),
    "forbidden": ("fault", ""),
    "failing": ("fault", ""),
}


@register.simple_tag
def source_badge(source: Source) -> SafeString:
    state = _state_of(source)
    return badge(state, *LOOKS.get(state, ("info", "clock")))


@register.filter
def source_summary(sources: list[Source]) -> str:
    return tally(map(_state_of, sources))


@register.filter
def troubled(sources: list[Source]) -> bool:
    return any(each.problems or not (each.current or can_go_without(each)) for each in sources)


@register.filter
def for_inventory(sources: list[Source]) -> list[Source]:
    return [each for each in sources if each.kind not in OPTIONAL_KINDS]


@register.filter
def for_predictions(sources: list[Source]) -> list[Source]:
    return [each for each in sources if each.kind in OPTIONAL_KINDS]


@register.filter
def not_granted(sources: list[Source]) -> list[Source]:
    return list(filter(can_go_without, sources))


def _state_of(source: Source) -> str:
    if source.state == SourceState.ABSENT:
        return "not installed"
    if can_go_without(source):
        return "not granted"
    return "silent" if source.state == SourceState.WATCHING and not source.current else source.state
