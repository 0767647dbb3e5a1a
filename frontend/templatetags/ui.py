"""The components that pages are built from. docs/components.md shows each."""

import shlex
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django import template
from django.forms import BaseForm
from django.http import HttpRequest
from django.template import Context
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from devices.core import times
from devices.core.listing import Listing
from frontend import wording
from frontend.tables import TIME_FILTERS, Page

register = template.Library()
register.filter("bytes", wording.byte_size)
register.filter("ranges", wording.ranges)

TONE_ICONS = {"info": "info", "good": "check", "warn": "warning", "fault": "warning"}
MESSAGE_TONES = {"success": "good", "warning": "warn", "error": "fault"}
STATE_LOOKS = {
    "free": ("", ""),
    "held": ("info", ""),
    "releasing": ("", "clock"),
    "leaked": ("fault", "warning"),
    "conflict": ("fault", "warning"),
    "unhealthy": ("fault", "cross"),
}
ONE_CALL = 'curl -H "Authorization: Bearer $TOKEN" \\\n  {url}'
EVERY_PAGE = """url={url}
while page=$(curl -fsS -H "Authorization: Bearer $TOKEN" "$url"); do
  printf '%s' "$page" | jq -c '.results[]'
  url=$(printf '%s' "$page" | jq -er .next) || break
done"""
DIFF_LINES = {
    "+": "<ins>{}\n</ins>",
    "-": "<del>{}\n</del>",
    "@": '<span class="hunk">{}\n</span>',
}


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    sprite = static("icons.svg")
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name
    )


@register.simple_block_tag
def page_header(content: SafeString, title: str, lede: str = "") -> SafeString:
    return format_html(
        '<header class="page-header"><div><h1>{}</h1>{}</div><div class="row">{}</div></header>',
        title,
        lede and format_html('<p class="lede">{}</p>', lede),
        content,
    )


@register.simple_block_tag
def card(content: SafeString, title: str = "", note: str = "", flush: bool = False) -> SafeString:
    heading = '<header><h2>{}</h2><span class="muted small">{}</span></header>'
    return format_html(
        '<section class="card">{}{}</section>',
        title and format_html(heading, title, note),
        content if flush else format_html('<div class="card-body stack tight">{}</div>', content),
    )


@register.simple_block_tag
def table(content: SafeString, label: str, classes: str = "") -> SafeString:
    return format_html(
        '<div class="table-scroll"><table class="table {}" aria-label="{}">{}</table></div>',
        classes,
        label,
        content,
    )


@register.simple_block_tag
def empty_state(content: SafeString, title: str, symbol: str = "search") -> SafeString:
    return format_html('<div class="empty">{}<h2>{}</h2>{}</div>', icon(symbol), title, content)


@register.simple_block_tag
def notice(content: SafeString, tone: str = "info") -> SafeString:
    tone = tone if tone in TONE_ICONS else MESSAGE_TONES.get(tone, "info")
    symbol = icon(TONE_ICONS[tone])
    return format_html('<div class="notice {}">{}<div>{}</div></div>', tone, symbol, content)


@register.simple_tag
def badge(text: object, tone: str = "", symbol: str = "") -> SafeString:
    symbol = symbol or ("warning" if tone == "fault" else "")
    return format_html('<span class="badge {}">{}{}</span>', tone, symbol and icon(symbol), text)


@register.simple_tag
def state(slot_state: str) -> SafeString:
    return badge(slot_state, *STATE_LOOKS.get(slot_state, ("", "")))


@register.simple_tag
@lru_cache(maxsize=4096)
def meter(held: int | None, total: int | None, reserved: int = 0, unhealthy: int = 0) -> SafeString:
    """A bar. It is SVG because the content security policy forbids widths in `style`."""
    if held is None or total is None:
        return format_html(
            '<span class="meter unknown" role="img" aria-label="{}"></span>', "unknown"
        )
    scale = 100 / max(total, held + reserved, 1)
    parts = [
        ("held", 0, held),
        ("reserved", held, reserved),
        ("unhealthy", total - unhealthy, unhealthy),
    ]
    bars = format_html_join(
        "",
        '<rect class="{}" x="{}%" width="{}%" height="100%"/>',
        ((name, f"{x * scale:.1f}", f"{n * scale:.1f}") for name, x, n in parts if n),
    )
    over = " over" if held > total else ""
    markup = '<svg class="meter{}" role="img" aria-label="{} of {}">{}</svg>'
    return format_html(markup, over, held, total, bars)


@register.filter
def known(number: object) -> object:
    """A count, or a question mark where it is unknown."""
    if number is None:
        return format_html('<abbr class="muted" title="{}">?</abbr>', "unknown")
    return f"{number:,}" if isinstance(number, int) else number


@register.simple_tag
def ago(moment: datetime | None, otherwise: str = "never") -> str:
    if not moment:
        return otherwise
    moment = moment.astimezone(UTC)
    return format_html(
        '<time datetime="{}" title="{}" data-relative>{}</time>',
        moment.isoformat(timespec="seconds"),
        times.shown(moment),
        wording.relative((timezone.now() - moment).total_seconds()),
    )


def changed_url(request: HttpRequest, **changes: object) -> str:
    """This page's URL with some parameters set, or removed if empty, back on its first page."""
    query = request.GET.dict() | {"page": ""} | changes
    kept = urlencode({name: value for name, value in query.items() if value})
    return f"{request.path}?{kept}" if kept else request.path


@register.simple_tag(takes_context=True)
def url_with(context: Context, **changes: object) -> str:
    return changed_url(context["request"], **changes)


@register.simple_tag(takes_context=True)
def sort_header(context: Context, label: str, key: str, classes: str = "") -> SafeString:
    """A `key` that starts with a minus sorts in descending order at first."""
    request, column = context["request"], key.removeprefix("-")
    order = {column: "ascending", f"-{column}": "descending"}.get(request.GET.get("sort"), "")
    following = {"ascending": f"-{column}", "descending": column}.get(order, key)
    return format_html(
        '<th scope="col" class="{}"{}><a href="{}">{}</a></th>',
        classes,
        order and format_html(' aria-sort="{}"', order),
        changed_url(request, sort=following),
        label,
    )


@register.simple_tag(takes_context=True)
def tab(
    context: Context, label: str, value: str = "", parameter: str = "tab", anchor: str = ""
) -> SafeString:
    """Tabs that are far down a page give an `anchor`, so that it does not open at its top."""
    request = context["request"]
    current = " aria-current=page" if request.GET.get(parameter, "") == value else ""
    listing = (context.get("listings") or {}).get(value) if parameter == "view" else None
    url = changed_url(request, **_foreign(request, listing) | {parameter: value}) + (
        anchor and f"#{anchor}"
    )
    return format_html('<a href="{}"{}>{}</a>', url, current, label)


def _foreign(request: HttpRequest, listing: Listing | None) -> dict[str, str]:
    """The filters and the order that another tab's list would refuse, each set to nothing."""
    if listing is None:
        return {}
    kept = {*listing.filters.base_filters, "cluster", "tz"}
    if request.GET.get("sort", "").removeprefix("-") in listing.filters.sorts:
        kept.add("sort")
    return dict.fromkeys(request.GET.keys() - kept, "")


@register.inclusion_tag("ui/pager.html", takes_context=True)
def pager(context: Context, page: Page) -> dict[str, Any]:
    request = context["request"]
    return {
        "page": page,
        "previous": page.number > 1 and changed_url(request, **{page.parameter: page.number - 1}),
        "next": page.last < page.total
        and changed_url(request, **{page.parameter: page.number + 1}),
    }


@register.inclusion_tag("ui/filters.html", takes_context=True)
def filters(context: Context, form: BaseForm) -> dict[str, Any]:
    cleared = {field.html_name: "" for field in form.visible_fields()}
    timed = any(name in form.fields for name in TIME_FILTERS)
    return {
        "form": form,
        "cleared": changed_url(context["request"], tz="", **cleared),
        "zone": timed and timezone.get_current_timezone_name(),
    }


@register.inclusion_tag("ui/fields.html")
def fields(form: BaseForm) -> dict[str, Any]:
    return {"form": form}


@register.inclusion_tag("ui/field.html")
def field(bound: object) -> dict[str, Any]:
    return {"field": bound}


@register.simple_tag
def code(text: str) -> SafeString:
    return format_html(
        '<div class="code"><pre><code>{}</code></pre>'
        '<button type="button" class="button small" data-copy>Copy</button></div>',
        text,
    )


@register.simple_tag
def diff(unified: str) -> SafeString:
    lines = (
        (format_html(DIFF_LINES.get(line[:1], "<span>{}\n</span>"), line),)
        for line in unified.splitlines()
    )
    markup = '<div class="code diff"><pre><code>{}</code></pre></div>'
    return format_html(markup, format_html_join("", "{}", lines))


@register.inclusion_tag("ui/api_call.html", takes_context=True)
def api_call(
    context: Context, *route: object, paged: bool = True, **parameters: object
) -> dict[str, Any]:
    """The page as a shell command. It names the host, so it belongs outside live fragments.

    A route of one part is a list, with the page's filters; unless `paged` is off, the command
    follows `next` to the end.
    """
    if context.get("bad_filters"):
        return {}
    path, listed = "/".join(str(part).strip("/") for part in route), len(route) == 1
    ours = dict.fromkeys(("page", "tab", "view"))
    query = _query(context["request"], **ours | parameters) if listed else ""
    url = shlex.quote(context["request"].build_absolute_uri(f"/api/v1/{path}/{query}"))
    return {
        "command": (EVERY_PAGE if listed and paged else ONE_CALL).format(url=url),
        "server": shlex.quote(context["request"].build_absolute_uri("/").rstrip("/")),
        "get": _get_command(path, query, as_table=listed and paged),
    }


def _get_command(path: str, query: str, *, as_table: bool) -> str:
    words = ["slotboard", "get", path]
    for name, value in parse_qsl(query.removeprefix("?")):
        words += ["-n", value] if name == "namespace" else ["--filter", f"{name}={value}"]
    return shlex.join(words if as_table else [*words, "-o", "yaml"])


@register.simple_tag(takes_context=True)
def csv_link(context: Context, path: str) -> str:
    if context.get("bad_filters"):
        return ""
    url = path + _query(context["request"], page="")
    return format_html('<a class="button" href="{}" download>{}CSV</a>', url, icon("download"))


def _query(request: HttpRequest, **changes: object) -> str:
    """The page's own, with the zone in which its times were read."""
    query = request.GET.dict() | changes
    if any(query.get(name) for name in TIME_FILTERS):
        query["tz"] = timezone.get_current_timezone_name()
    kept = urlencode({name: value for name, value in query.items() if value})
    return kept and f"?{kept}"
