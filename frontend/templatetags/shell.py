"""What base.html shows around every page."""

from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import Context
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from devices.core import disk
from devices.models import Cluster
from frontend.middleware import ViewerRequest
from frontend.navigation import SECTIONS, Tab, is_offered, place_of
from frontend.templatetags.inventory import list_url
from frontend.templatetags.ui import changed_url, tab

register = template.Library()


@register.simple_tag(takes_context=True)
def load_shell(context: Context) -> dict[str, Any]:
    request = context["request"]
    clusters = list(Cluster.objects.filter(request.viewer.in_clusters("id")).values("name", "demo"))
    names = [cluster["name"] for cluster in clusters]
    chosen = request.GET.get("cluster", "")
    sections = {
        title: [entry for entry in section if is_offered(entry.tabs[0], request.viewer)]
        for title, section in SECTIONS.items()
    }
    current, here = place_of(request.path)
    return {
        "demo": any(cluster["demo"] for cluster in clusters),
        "disk_full": disk.is_full() and disk.FULL,
        "cluster": chosen,
        "query": f"?{urlencode({'cluster': chosen})}" if chosen in names else "",
        "choices": [(name, _switch_url(request, here, name)) for name in ["", *names]],
        "current": current if here.path != "/" or request.path == "/" else None,
        "sections": sections.items(),
    }


@register.simple_tag(takes_context=True)
def section_tabs(context: Context) -> SafeString:
    """The pages under the sidebar's entry. Views of one page keep its filters."""
    request = context["request"]
    entry, here = place_of(request.path)

    def link(each: Tab) -> SafeString:
        if each.view is not None and each.path == request.path:
            return tab(context, each.label, each.view, "view")
        url = list_url(each.path, view=each.view, cluster=request.GET.get("cluster"))
        current = " aria-current=page" if each == here else ""
        return format_html('<a href="{}"{}>{}</a>', url, current, each.label)

    offered = (each for each in entry.tabs if each == here or is_offered(each, request.viewer))
    links = format_html_join("", "{}", ((link(each),) for each in offered))
    return format_html('<nav class="tabs" aria-label="{}">{}</nav>', entry.label, links)


@register.simple_tag
def is_demo() -> bool:
    """For pages without a viewer, such as sign-in."""
    return Cluster.objects.filter(demo=True).exists()


def _switch_url(request: ViewerRequest, current: Tab, cluster: str) -> str:
    """A list keeps its filters. An object belongs to one cluster, so its page leads to the list."""
    if request.path in (current.path, "/search/"):
        return changed_url(request, cluster=cluster)
    return f"{current.path}?{urlencode({'cluster': cluster})}" if cluster else current.path
