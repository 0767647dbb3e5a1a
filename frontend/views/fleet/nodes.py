"""The list of nodes, and one node with its NUMA map."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

from devices.access import Viewer
from devices.claims.queries.listings import reserved_on
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.node_detail import NodeDetail, node_with_hardware
from devices.fleet.queries.nodes import NODES, Counts, Node, Resource
from devices.fleet.queries.workloads import PODS
from devices.inventory.slots import PINNED_CPUS
from devices.sources.gpus import is_gpu
from frontend import numamap
from frontend.cells import HIDDEN_HOLDER
from frontend.tables import page_of
from frontend.views.base import InventoryPage, ListPage
from frontend.views.findings import headlines
from frontend.views.utilisation import by_slot

RESOURCES_SHOWN = 3


@dataclass
class ResourceLine:
    name: str
    model: str
    counts: Resource
    zones: list[tuple[int, Counts]]


class Nodes(ListPage):
    template_name = "nodes/list.html"
    parts = {"table": "nodes/_table.html"}
    topics = ["nodes"]
    listing = NODES
    offered = ("q", "model", "selector", "resource", "agent", "stranded", "misaligned")
    size = 30

    def get_context(self) -> dict[str, Any]:
        context, wanted = super().get_context(), self.request.GET.get("resource", "").strip()
        rows = [(node, *_lines(node, wanted)) for node in context["page"]]
        names = Counter(node.name for node in context["page"])
        return context | {"rows": rows, "namesakes": {name for name in names if names[name] > 1}}


class NodePage(InventoryPage):
    template_name = "nodes/node.html"
    parts = {
        "heading": "nodes/_heading.html",
        "findings": "findings/_headlines.html",
        "summary": "nodes/_summary.html",
        "map": "nodes/_map.html",
        "tab": "nodes/_tab.html",
    }
    topics = ["utilisation", "node:{name}"]

    def get_context(self) -> dict[str, Any]:
        found = NODES.only(self.viewer, self.kwargs)
        node, hardware = node_with_hardware(self.viewer, found.id)
        here = {"cluster": node.cluster, "node": node.name}
        devices = list(DEVICES.each(self.viewer, here))
        context = super().get_context() | {
            "node": node,
            "map": numamap.draw(node, hardware, devices, _reserved(self.viewer, node)),
            "usages": by_slot(devices),
            "reported": hardware is not None,
            **headlines(self.viewer, here),
        }
        tab = self.request.GET.get("tab", "")
        if tab == "settings":
            return context | {"tab": tab, "settings": _settings(node)}
        if tab == "pods" or hardware is None:
            params = here if tab == "pods" else here | {"devices": "true"}
            pods = page_of(
                self.request, PODS, params=params | {"sort": self.request.GET.get("sort", "")}
            )
            return context | {"tab": "pods", "page": pods}
        return context


def _reserved(viewer: Viewer, node: NodeDetail) -> list[numamap.Placement]:
    return [
        numamap.Placement(pod or HIDDEN_HOLDER, "reserved", given.cpu_ids, given.devices)
        for pod, given in reserved_on(viewer, node)
    ]


def _lines(node: Node, wanted: str) -> tuple[list[ResourceLine], list[ResourceLine]]:
    """The resources that get a line, and the rest. It is the one asked for, or else the GPUs."""
    every = [
        ResourceLine(
            name,
            _model_of(node, name),
            counts,
            [(z.number, z.resources[name]) for z in node.numa_nodes if name in z.resources],
        )
        for name, counts in sorted(node.resources.items(), key=lambda each: each[0] == PINNED_CPUS)
    ]
    gpus = [line for line in every if line.model]
    shown = [line for line in every if line.name == wanted] or gpus[:RESOURCES_SHOWN] or every[:1]
    return shown, [line for line in every if line not in shown]


def _model_of(node: Node, resource: str) -> str:
    """A DRA driver's line stands for all of its devices."""
    of_plugins = {each.gpu_model for each in node.resources.values()}
    of_drivers = [name for name in node.gpus if name not in of_plugins] or list(node.gpus)
    return node.resources[resource].gpu_model or ", ".join(of_drivers if is_gpu(resource) else [])


def _settings(node: NodeDetail) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in (node.settings or {}).items()
        if value
    }
