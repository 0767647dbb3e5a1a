"""A node dump, as `slotboard-agent dump` prints it, to the objects that a cluster would give."""

from typing import Any

import msgspec
from msgspec.structs import replace

from devices.errors import Invalid
from devices.inventory.base import Value
from devices.inventory.objects import (
    Condition,
    Metadata,
    Node,
    NodeInfo,
    NodeSpec,
    NodeStatus,
    Pod,
    Taint,
)
from devices.inventory.quantity import parse_quantity
from devices.inventory.report import Problem, Report
from devices.manifests.pod_specs import decode_pod
from devices.sources.kubelet import build_report

DEFAULT_VERSION = "v1.34"
MAX_DUMP_BYTES = 32 << 20


class Dump(Value, frozen=True):
    node: Node
    report: Report
    pods: tuple[Pod, ...]
    missing: str  # a fact without which there is no verdict, as part of a sentence


class _NodeFacts(Value, frozen=True):
    name: str | None = None
    kubelet_version: str | float | None = None
    allocatable: dict[str, str | int | float] | None = None
    capacity: dict[str, str | int | float] | None = None
    labels: dict[str, str] | None = None
    taints: tuple[Taint, ...] | None = None
    conditions: tuple[Condition, ...] | None = None
    pods: list[Any] | None = None


def read_dump(raw: Any, kubelet_version: Any = None) -> Dump:
    """Raises Invalid if this is no dump. One that only lacks facts leads to an unknown verdict."""
    if isinstance(raw, dict) and isinstance(raw.get("node"), dict):  # a whole recorded case
        return read_dump(raw["node"], raw.get("kubelet_version"))
    if not isinstance(raw, dict) or raw.keys().isdisjoint({"numa_nodes", "kubelet", "allocatable"}):
        raise Invalid("This is not a node dump; `slotboard-agent dump` prints one.")
    try:
        facts = msgspec.convert(raw, _NodeFacts)
    except msgspec.ValidationError as error:
        raise Invalid(f"The node dump is malformed: {error}.") from None
    version = facts.kubelet_version or kubelet_version or DEFAULT_VERSION
    status = NodeStatus(
        _quantities("capacity", facts.capacity),
        _quantities("allocatable", facts.allocatable),
        facts.conditions or (),
        NodeInfo(f"{version:.2f}" if isinstance(version, float) else str(version)),
    )
    metadata = Metadata(facts.name or "", labels=facts.labels or {})
    report = build_report(raw)
    if facts.capacity is None and raw.get("unhealthy_devices") is None:
        uncounted = Problem("unhealthy_devices", "neither listed nor counted in a capacity")
        report = replace(report, problems=(*report.problems, uncounted))
    absent = [key for key in ("pods", "pod_resources") if raw.get(key) is None]
    return Dump(
        Node(metadata, NodeSpec(taints=facts.taints or ()), status),
        report,
        tuple(decode_pod(pod, f"pods[{index}]") for index, pod in enumerate(facts.pods or ())),
        f"the node dump has no `{absent[0]}`" if absent else "",
    )


def _quantities(field: str, given: dict[str, str | int | float] | None) -> dict[str, str]:
    quantities = {resource: str(value) for resource, value in (given or {}).items()}
    for resource, text in quantities.items():
        try:
            parse_quantity(text)
        except ValueError as error:
            raise Invalid(f"The node dump's {field}.{resource[:320]}: {error}.") from None
    return quantities
