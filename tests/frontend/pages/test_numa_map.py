import pytest
from bs4 import BeautifulSoup
from django.template.loader import render_to_string

from devices.access.viewer import SYSTEM
from devices.fleet.queries.devices import DEVICES
from devices.fleet.queries.node_detail import node_with_hardware
from devices.fleet.queries.nodes import NODES
from frontend import numamap
from tests.support.fleet import GIB, GPU, pod

from .reading import read, states, words

NODE = "/nodes/lab/gpu-a/"


def pin_memory(fleet, name, size, numa_nodes):
    fleet.run(pod(name), "gpu-a", cpus=[len(name)])
    [grant] = fleet.reports["gpu-a"]["listed"][-1]["grants"]
    grant["memory"] = [{"type": "memory", "size": size, "numaNodes": numa_nodes}]


def memory_state(numa_node, free, cells):
    tables = {"memory": {"allocatable": 64 * GIB, "free": free}}
    return {"numaNode": numa_node, "tables": tables, "cells": cells}


def test_a_pods_device_and_cpus_are_in_their_numa_node(busy, admin):
    page = read(admin, NODE)

    held = page.select('[data-numa="1"] [data-pod="research/train-0"]')
    assert [cell.get("data-cpu") or cell["data-slot"] for cell in held] == ["8", "9", "gpu-2"]
    assert words(held[-1]) == "gpu-2 train-0"
    first = states(page.select_one('[data-numa="0"]'), "data-cpu")
    assert [first[cpu] for cpu in "012"] == ["reserved", "held", "free"]
    assert list(states(page.select_one(".elsewhere"), "data-slot")) == [
        "cam-3fa2c1-0",
        "cam-3fa2c1-1",
    ]


@pytest.mark.parametrize("numa_nodes", [1, 3, 16])
def test_interleaved_cpus_are_joined_with_their_siblings(fleet, admin, numa_nodes):
    fleet.add_node("gpu-a", numa_nodes=numa_nodes, cpus=384, devices={})
    fleet.reports["gpu-a"]["cpus"] = [
        # Core numbers repeat in each socket.
        {
            "id": i,
            "core": i % 192 // numa_nodes,
            "socket": i % numa_nodes,
            "numaNode": i % numa_nodes,
        }
        for i in range(384)
    ]
    fleet.publish("gpu-a")

    zones = read(admin, NODE).select("[data-numa]")

    assert [
        [
            [int(cpu["data-cpu"]) for cpu in core.select("[data-cpu]")]
            for core in zone.select(".core")
        ]
        for zone in zones
    ] == [[[i, i + 192] for i in range(n, 192, numa_nodes)] for n in range(numa_nodes)]


@pytest.mark.parametrize(
    ("settings", "state"), [({"cpuManagerPolicy": "none"}, "shared"), (None, "unknown")]
)
def test_cpus_that_cannot_be_pinned_are_not_free(fleet, admin, settings, state):
    fleet.add_node("gpu-a")
    fleet.reports["gpu-a"] |= {"settings": settings, "allocatableCpus": []}
    fleet.publish("gpu-a")

    assert set(states(read(admin, NODE), "data-cpu").values()) == {state}


def test_virtual_functions_follow_whole_devices_by_port(fleet, admin):
    functions = {f"0000:3b:00.{n}": 0 for n in range(4)}
    fleet.add_node("gpu-a", {"a.example/vf": functions, GPU: {"gpu-0": 0, "both": 0}})
    *reported, _, both = fleet.reports["gpu-a"]["devices"]
    for n, device in enumerate(reported):
        device["pci"] = {"address": device["id"], "physicalFunction": "pf", "port": f"ens{n // 2}"}
    both["numaNodes"] = [0, 1]
    fleet.publish("gpu-a")

    page = read(admin, NODE)

    assert [words(title) for title in page.select('[data-numa="0"] [data-key] h3')] == [
        GPU,
        "a.example/vf ens0",
        "a.example/vf ens1",
    ]
    assert words(page.select_one(".elsewhere h3")) == f"{GPU} NUMA 0-1"


def test_memory_bars_leave_out_pods_that_have_ended(fleet, admin):
    fleet.add_node("gpu-a")
    pin_memory(fleet, "a", 16 * GIB, [0])
    pin_memory(fleet, "bb", 8 * GIB, [0])
    fleet.reports["gpu-a"]["memory"] = [memory_state(0, free=0, cells=[0])]
    fleet.reports["gpu-a"]["numaNodes"][1]["hugepages"] = {"2Mi": 512, "1Gi": 0}
    fleet.publish("gpu-a")

    first, second = read(admin, NODE).select("[data-numa]")

    assert [(s["data-pod"], s["x"], s["width"]) for s in first.select(".segment")] == [
        ("default/a", "0.0%", "25.0%"),
        ("default/bb", "25.0%", "12.5%"),
    ]
    assert "24 GiB pinned of 64 GiB" in words(first)
    assert "hugepages-2Mi 1 GiB, not pinned" in words(second)


def test_memory_is_unknown_if_the_kubelets_allocations_could_not_be_read(fleet, admin):
    fleet.add_node("gpu-a", memoryManagerPolicy="Static")

    assert "Memory 64 GiB, use unknown" in words(read(admin, NODE).select_one("[data-numa]"))


def test_memory_across_numa_nodes_is_not_counted_twice(fleet, admin):
    fleet.add_node("gpu-a")
    pin_memory(fleet, "wide", 80 * GIB, [0, 1])
    fleet.reports["gpu-a"]["memory"] = [
        memory_state(0, 0, [0, 1]),
        memory_state(1, 48 * GIB, [0, 1]),
    ]
    fleet.publish("gpu-a")

    segments = read(admin, NODE).select('.segment[data-pod="default/wide"]')

    assert [segment["width"] for segment in segments] == ["100.0%", "25.0%"]


def test_without_the_agent_there_are_counts_and_no_cells(busy, admin):
    page = read(admin, "/nodes/lab/bare/")

    assert not page.select("[data-slot], [data-cpu]")
    assert "3 requested of 4" in words(page.main)
    assert "slotboard manifests agent" in words(page.main)
    assert page.select_one('tr[data-pod="shop/render"]')


def test_a_silent_agents_map_is_dimmed_and_dated(busy, admin):
    busy.silence("gpu-a")

    page = read(admin, NODE)

    drawn = page.select_one(".numa-map.stale")
    assert set(states(drawn, "data-slot").values()) == {"held", "unknown"}
    assert set(states(drawn, "data-cpu").values()) == {"held", "unknown", "reserved"}
    assert "agent is silent" in words(page.select_one(".notice:has(time)"))


def test_placements_and_notes_are_drawn_over_the_map(busy):
    node, hardware = node_with_hardware(SYSTEM, NODES.only(SYSTEM, {"name": "gpu-a"}).id)
    placements = [
        numamap.Placement("trial", "simulated", [10], {GPU: ["gpu-3"]}),
        numamap.Placement("queued", "reserved", devices={GPU: ["gpu-1"]}),
    ]

    drawn = numamap.draw(node, hardware, DEVICES.each(SYSTEM), placements, {0: "needs 4; 1 free"})
    page = BeautifulSoup(render_to_string("numamap/map.html", {"map": drawn}), "html.parser")

    assert [words(cell) for cell in page.select("[data-state=simulated]")] == ["10", "gpu-3 trial"]
    assert states(page, "data-slot")["gpu-1"] == "reserved"
    assert words(page.select_one('[data-numa="0"] .notice')) == "needs 4; 1 free"
