"""The row "Cluster file for `explain`", with pods as bulky as a production cluster's."""

import json

import pytest
import yaml

from tests.support.fleet import pod

from . import fleet_objects
from .limits import MIB, capped, names
from .test_limits_verdicts import values_in

ROOM = {"cpu": "128", "memory": "512Gi", "pods": "110"}


def machine():
    """NODE and its 100 pods, as kubectl prints them. One dash doubles the size of a Python text."""
    asked = {"cpu": "1", "memory": "1Gi"}
    pods = (fleet_objects.pod(name, "ml", "app", "NODE", asked) for name in names(100, "app-NODE-"))
    objects = json.loads(json.dumps([fleet_objects.node("NODE", {}, ROOM, ROOM), *pods]))
    for each in objects:
        del each["metadata"]["managedFields"]
        each["metadata"]["uid"] += "-NODE"
    objects[0]["metadata"]["annotations"] = {"note": 'In row 4 \u2014 "north"'}
    return objects


def save(file, size, head, text, nodes, separator="", tail=""):
    with file.open("wb") as out:
        out.write(head.encode())
        for number in range(nodes):
            out.write((separator * bool(number) + text.replace("NODE", f"{number:04}")).encode())
        out.write(tail.encode())
        assert out.tell() <= size
        out.write(b" " * (size - out.tell()))


@pytest.fixture
def file(tmp_path):
    yield tmp_path / "cluster"
    (tmp_path / "cluster").unlink()


@pytest.fixture
def explain(cli, file):
    (manifest := file.with_name("pod")).write_text(json.dumps(pod("p", limits={"cpu": 1})))
    return lambda: cli("explain", "--cluster", file, "-f", manifest, "-o", "json")


def test_json(figures, explain, file):
    objects = machine()
    nodes = 12_000_000 // (values_in(objects) - 1)
    text = json.dumps(objects, ensure_ascii=False)[1:-1]

    def saved(size, nodes):
        save(file, size, '{"kind": "List", "items": [', text, nodes, ",", "]}")

    saved(512 * MIB, nodes)
    with capped(figures, f"Cluster file: at 512 MiB, {nodes * 100:,} pods", seconds=90, mib=2900):
        assert explain().json["counts"]["admitted"] == nodes

    with file.open("ab") as out:
        out.write(b" ")
    with capped(figures, "Cluster file: refused for its size", mib=640):
        assert "512 MiB" in explain().failure

    saved(300 * MIB, nodes + 1)
    with capped(figures, "Cluster file: refused for its values", seconds=25, mib=2048):
        assert "12,000,000 values" in explain().failure


def test_yaml(figures, explain, file):
    text = yaml.dump(machine(), Dumper=yaml.CSafeDumper)
    nodes = 32 * MIB // len(text)

    save(file, 32 * MIB + 1, "kind: List\nitems:\n", text, nodes)
    with capped(figures, "Cluster file in YAML: refused", mib=640):
        assert "32 MiB. Save it with `-o json`" in explain().failure

    file.write_text(f"a: &a [{'0,' * 1023}]\nb: [{'*a,' * 4096}]")
    with capped(figures, "Cluster file in YAML: refused for its values", mib=640):
        assert "4,194,304 values" in explain().failure

    save(file, 32 * MIB, "kind: List\nitems:\n", text, nodes)
    with capped(
        figures, f"Cluster file in YAML: at 32 MiB, {nodes * 100:,} pods", seconds=90, mib=2048
    ):
        assert explain().json["counts"]["admitted"] == nodes
