"""What base.html shows around every page."""

from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import Context

from devices.models import Cluster
from frontend.middleware import ViewerRequest
from frontend.navigation import SECTIONS, Entry
from frontend.templatetags.ui import changed_url

register = template.Library()


@register.simple_tag(takes_context=True)
def load_shell(context: Context) -> dict[str, Any]:
    request = context["request"]
    clusters = list(Cluster.objects.filter(request.viewer.in_clusters("id")).values("name", "demo"))
    names = [cluster["name"] for cluster in clusters]
    chosen = request.GET.get("cluster", "")
    sections = {
        title: [entry for entry in section if not entry.role or request.viewer.can(entry.role)]
        for title, section in SECTIONS.items()
    }
    entries = [entry for section in sections.values() for entry in section]
    within = [entry for entry in entries if request.path.startswith(entry.path)]
    current = max(within, key=lambda entry: len(entry.path))
    return {
        "demo": any(cluster["demo"] for cluster in clusters),
        "cluster": chosen,
        "query": f"?{urlencode({'cluster': chosen})}" if chosen in names else "",
        "choices": [(name, _switch_url(request, current, name)) for name in ["", *names]],
        "current": current if current.path != "/" or request.path == "/" else None,
        "sections": sections.items(),
    }


@register.simple_tag
def is_demo() -> bool:
    """For pages without a viewer, such as sign-in."""
    return Cluster.objects.filter(demo=True).exists()


def _switch_url(request: ViewerRequest, current: Entry, cluster: str) -> str:
    """A list keeps its filters. An object belongs to one cluster, so its page leads to the list."""
    if request.path in (current.path, "/search/"):
        return changed_url(request, cluster=cluster)
    return f"{current.path}?{urlencode({'cluster': cluster})}" if cluster else current.path
