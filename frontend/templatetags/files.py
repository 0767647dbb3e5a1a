"""Saying that an object comes from a file, before someone edits it."""

from typing import Any

from django import template
from django.template import Context
from django.utils.html import format_html

from devices.files.queries import id_of
from devices.files.rules.documents import KINDS
from devices.files.services.settings import as_stated
from devices.models import AppliedObject, Device

register = template.Library()


@register.inclusion_tag("ui/from_file.html")
def from_file(kind: str, *name: str) -> dict[str, Any]:
    """`name` is as that kind's section gives it."""
    key = id_of(KINDS[kind].__name__, *name)  # A template's literal is not a plain str.
    return {"applied": AppliedObject.objects.filter(pk=key).first()}


@register.inclusion_tag("ui/from_file.html")
def alias_from_file(device_id: str) -> dict[str, Any]:
    name = Device.objects.filter(pk=device_id).values_list("cluster__name", "source", "key").first()
    return from_file("DeviceAlias", *name) if name else {}


@register.simple_tag(takes_context=True)
def grant_from_file(context: Context, grant: Any) -> str:
    name = grant.role, grant.user, grant.group, grant.cluster, grant.namespace, grant.team
    return _mark(context, "Grant", *name)


@register.simple_tag(takes_context=True)
def rate_from_file(context: Context, rate: Any) -> str:
    return _mark(context, "Rate", rate.model.lower(), as_stated(rate.since))


def _mark(context: Context, kind: str, *name: str) -> str:
    """For a row of a table, all of whose rows share one query."""
    shared: Any = context.render_context.dicts[0]
    key = f"files of {kind}"
    if key not in shared:
        shared[key] = dict(AppliedObject.objects.filter(kind=kind).values_list("pk", "file"))
    if file := shared[key].get(id_of(kind, *name)):
        mark = '<span class="badge info" title="The next apply undoes a change here">from {}</span>'
        return format_html(mark, file)
    return ""
