"""The words for a wait."""

from django import template
from django.utils.safestring import SafeString

from devices.waiting.queries.listings import Waiting
from frontend import wording
from frontend.templatetags.ui import badge

register = template.Library()
register.filter(wording.duration)

STAGES = {
    "queue": "In a queue",
    "gate": "At a gate",
    "quota": "Over quota",
    "scheduler": "No node",
    "numa": "NUMA alignment",
    "starting": "Starting",
}
OUTLOOKS = {
    "not_now": ("waiting can help", "", "clock"),
    "never": ("waiting will not help", "warn", "cross"),
    "unknown": ("outlook unknown", "", "info"),
}


@register.filter
def stage_name(stage: str) -> str:
    return STAGES[stage]


@register.simple_tag
def outlook(wait: Waiting) -> SafeString:
    return badge("over", "good", "check") if wait.until else badge(*OUTLOOKS[wait.outlook])


@register.filter
def reference(wait: Waiting) -> str:
    """As the simulations' forms take it; empty if there is no template to simulate."""
    has_template = wait.pod or wait.stage == "queue"
    return f"{wait.namespace}/{wait.kind}/{wait.name}" if has_template else ""
