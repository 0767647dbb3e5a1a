"""The words for a wait."""

from django import template
from django.utils.safestring import SafeString

from devices.waiting.rules.diagnosis import Stage
from devices.waiting.rules.waits import DISAGREEMENT, OUTLOOKS, STAGES, Waiting
from frontend import wording
from frontend.templatetags.ui import badge

register = template.Library()
register.filter(wording.duration)

LOOKS = {"not_now": ("", "clock"), "never": ("warn", "cross"), "unknown": ("", "info")}


@register.simple_tag
def disagreement() -> str:
    return DISAGREEMENT


@register.filter
def stage_name(stage: str) -> str:
    return STAGES[Stage(stage)]


@register.simple_tag
def outlook(wait: Waiting) -> SafeString:
    if wait.until:
        return badge("over", "good", "check")
    return badge(OUTLOOKS[wait.outlook], *LOOKS[wait.outlook])


@register.filter
def reference(wait: Waiting) -> str:
    """As the simulations' forms take it; empty if there is no template to simulate."""
    has_template = wait.pod or wait.stage == "queue"
    return f"{wait.namespace}/{wait.kind}/{wait.name}" if has_template else ""
