"""How a cluster's sources are worded."""

from django import template
from django.utils.safestring import SafeString

from devices.clusters.queries import Cluster, Source
from devices.inventory.events import SourceState
from frontend.cells import tally
from frontend.templatetags.ui import badge

register = template.Library()

LOOKS = {
    "watching": ("good", "check"),
    "not installed": ("", ""),
    "silent": ("warn", "clock"),
    "forbidden": ("fault", ""),
    "failing": ("fault", ""),
}


@register.simple_tag
def source_badge(source: Source) -> SafeString:
    state = _state_of(source)
    return badge(state, *LOOKS.get(state, ("info", "clock")))


@register.filter
def source_summary(cluster: Cluster) -> str:
    return tally(map(_state_of, cluster.sources))


@register.filter
def troubled(cluster: Cluster) -> bool:
    return any(source.problems or not source.current for source in cluster.sources)


def _state_of(source: Source) -> str:
    if source.state == SourceState.ABSENT:
        return "not installed"
    return "silent" if source.state == SourceState.WATCHING and not source.current else source.state
