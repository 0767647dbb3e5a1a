"""The fleet map's tiles and bars. They are drawn here, as there can be thousands."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from django import template
from django.template import Context
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from devices.overview.queries.fleet_map import CLUSTER, POOL, FleetMap
from devices.overview.queries.groups import Group
from devices.overview.queries.shades import TEAM, Shade
from devices.overview.queries.tiles import Cell, Tile
from frontend import links, wording
from frontend.templatetags.inventory import list_url, short_model

register = template.Library()

MAX_CELLS = 24  # of GPUs, and again of other devices
NAMED = 4  # shades under a group's bar
TINTS = 6
WORDS: dict[str, str] = {
    Shade.PARTLY_HELD: "partly held",
    Shade.UNMEASURED: "held, not measured",
    Shade.OTHER_TEAM: "another team",
    Shade.NO_TEAM: "no team",
    Shade.FAULT: "leaked or in conflict",
    Shade.OUT_OF_SERVICE: "out of service",
}


class Palette:
    """A team has a tint and, so that nobody needs to tell tints apart, a mark of its own."""

    def __init__(self, shown: FleetMap) -> None:
        cells = (cell for group in shown.groups for tile in group.tiles for cell in tile.cells)
        used = {cell.shade for cell in cells}.union(*(group.shades for group in shown.groups))
        teams = sorted(shade for shade in used if shade.startswith(TEAM))
        self.shades = [*teams, *(shade for shade in Shade if shade in used)]
        self._marks: dict[str, str] = {}
        for number, shade in enumerate(teams, start=1):
            name = shade.removeprefix(TEAM).title()
            tried = (name[0], name[:2], name[-2:], str(number), f"{number}.")
            self._marks[shade] = next(mark for mark in tried if mark not in self._marks.values())

    def classes(self, shade: str) -> str:
        return f"team tint-{self.shades.index(shade) % TINTS}" if shade in self._marks else shade

    def cell(self, shade: str) -> SafeString:
        return format_html('<i class="{}">{}</i>', self.classes(shade), self._marks.get(shade, ""))

    def legend(self) -> list[tuple[SafeString, str]]:
        return [(self.cell(shade), _named(shade)) for shade in self.shades]


@register.simple_tag
def palette_of(shown: FleetMap) -> Palette:
    return Palette(shown)


def _named(shade: str) -> str:
    return WORDS.get(shade, shade.removeprefix(TEAM))


def _counted(amounts: Iterable[tuple[str, float]]) -> str:
    return ", ".join(f"{wording.gpus(amount)} {_named(shade)}" for shade, amount in amounts)


@register.simple_tag
def tile(node: Tile, palette: Palette) -> SafeString:
    gpus, others = ([c for c in node.cells if bool(c.gpus) == kind] for kind in (True, False))
    states = ["not ready"] * (not node.ready) + ["cordoned"] * node.unschedulable
    said = [
        ", ".join([node.node, *states]),
        gpus and f"{' and '.join(map(short_model, node.models))}: {_tally(gpus)}",
        others and f"{'Other devices' if gpus else 'Devices'}: {_tally(others)}",
    ]
    return format_html(
        '<a class="tile{}" data-key="{}" href="{}" title="{}"><span>{}</span>{}{}</a>',
        " down" * (not node.ready) + " cordoned" * node.unschedulable,
        f"{node.cluster} {node.node}",
        links.node_url(node.cluster, node.node),
        ". ".join(filter(None, said)),  # type: ignore[arg-type]
        node.node,
        _cells(gpus or others, palette, ""),
        _cells(others if gpus else [], palette, " minor"),
    )


def _tally(cells: list[Cell]) -> str:
    return _counted(Counter(cell.shade for cell in cells).items())


def _cells(cells: list[Cell], palette: Palette, size: str) -> str:
    if len(cells) > MAX_CELLS:  # What is wrong must not be among those that are left out.
        rarity = Counter(cell.shade for cell in cells)
        cells = sorted(cells, key=lambda cell: (rarity[cell.shade], cell.shade))
    drawn = format_html_join("", "{}", ((palette.cell(c.shade),) for c in cells[:MAX_CELLS]))
    more = f"+{len(cells) - MAX_CELLS}" if len(cells) > MAX_CELLS else ""
    markup = '<b class="cells{}" aria-hidden="true">{}{}</b>'
    return format_html(markup, size, drawn, more) if cells else ""


@register.simple_tag
def bar(group: Group, palette: Palette) -> SafeString:
    """It is SVG because the content security policy forbids widths in `style`."""
    scale, start, parts = 100 / (sum(group.shades.values()) or 1), 0.0, []
    for shade, amount in _main(group.shades):
        parts.append((palette.classes(shade), f"{start:.1f}", f"{amount * scale:.1f}"))
        start += amount * scale
    rects = format_html_join("", '<rect class="{}" x="{}%" width="{}%" height="100%"/>', parts)
    return format_html('<svg class="shares" aria-hidden="true">{}</svg>', rects)


@register.simple_tag
def shares(group: Group) -> str:
    return _counted(_main(group.shades)) or "No devices"


def _main(shades: Mapping[str, float]) -> list[tuple[str, float]]:
    """With the smaller teams taken together."""
    teams = sorted((s for s in shades if s.startswith(TEAM)), key=lambda shade: -shades[shade])
    main: dict[str, float] = {shade: shades[shade] for shade in teams[:NAMED]}
    for shade, amount in shades.items():
        if shade not in teams[:NAMED]:
            key = Shade.OTHER_TEAM if shade in teams else shade
            main[key] = main.get(key, 0) + amount
    return list(main.items())


@register.simple_tag(takes_context=True)
def group_url(context: Context, shown: FleetMap, group: Group) -> str:
    """The map of this group alone, or its nodes as a list if that is all that the map shows."""
    query: dict[str, Any] = context["request"].GET.dict()
    if shown.by == CLUSTER:
        query |= {"cluster": group.value, "by": ""}
    elif shown.by == POOL:
        return list_url("/map/", **query, selector=group.value)
    else:
        term = f"!{shown.by}" if group.value is None else f"{shown.by}={group.value}"
        terms = [each for each in (query.get("selector", "").strip(), term) if each]
        query |= {"selector": ",".join(dict.fromkeys(terms)), "by": shown.by}
    if group.nodes < shown.nodes:
        return list_url("/map/", **query)
    return list_url("/nodes/", **query | {"by": "", "colour": ""})
