"""Showing verdicts."""

from typing import Any

from django import template

from devices.access import Viewer
from devices.admissions.queries import REJECTIONS
from devices.text import wording
from devices.topology import Verdict

register = template.Library()
register.filter("listing", wording.listing)

LOOKS = {
    "admitted": ("admitted", "good", "check"),
    "refused": ("refused", "fault", "cross"),
    "not_now": ("not now", "warn", "clock"),
    "never": ("never", "", "cross"),
    "uncertain": ("uncertain", "warn", "warning"),
    "unknown": ("unknown", "", "info"),
}


@register.inclusion_tag("admission/badge.html")
def verdict_badge(verdict: str, outlook: str = "") -> dict[str, str]:
    return dict(zip(("text", "tone", "symbol"), LOOKS[outlook or verdict], strict=True))


@register.inclusion_tag("admission/verdict.html")
def explanation(verdict: Verdict, cluster: str) -> dict[str, Any]:
    """The sentences, a table of what each NUMA node has free, and the pods in the way."""
    places = sorted({row.numa_nodes for need in verdict.needs for row in need.supply})
    rows = []
    for need in verdict.needs:
        supply = {row.numa_nodes: row for row in need.supply}
        cells = [
            row and (wording.size(need.resource, row.free), wording.size(need.resource, row.total))
            for row in map(supply.get, places)
        ]
        rows.append((need, wording.size(need.resource, need.amount), cells))
    return {"verdict": verdict, "cluster": cluster, "places": places, "rows": rows}


@register.inclusion_tag("admission/rejection.html")
def rejection(viewer: Viewer, **filters: str) -> dict[str, Any]:
    """The newest refusal that matches, if there is one."""
    return {"rejection": next(iter(REJECTIONS.page(viewer, filters, limit=1).results), None)}
