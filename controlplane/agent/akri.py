"""The slot annotations that Akri 0.12 and older leave on containers, seen only by the runtime."""

from pathlib import Path

from controlplane.agent import rpc
from devices.inventory.report import SlotAnnotation

KEY = "akri.agent.slot"
RUNNING = "1"  # CONTAINER_RUNNING, as proto-JSON writes the number


def slot_annotations(socket: Path) -> list[SlotAnnotation]:
    found = []
    for container in rpc.runtime_containers(socket):
        if container["state"] != RUNNING:
            continue
        labels = {entry["key"]: entry["value"] for entry in container["labels"]}
        found += [
            SlotAnnotation(
                # Akri 0.8 names the slot only in the value.
                slot=entry["key"].removeprefix(KEY).removeprefix("-") or entry["value"],
                value=entry["value"],
                namespace=labels.get("io.kubernetes.pod.namespace", ""),
                pod=labels.get("io.kubernetes.pod.name", ""),
                pod_uid=labels.get("io.kubernetes.pod.uid", ""),
                container=labels.get("io.kubernetes.container.name", ""),
            )
            for entry in container["annotations"]
            if entry["key"] == KEY or entry["key"].startswith(f"{KEY}-")
        ]
    return found
