"""The lines that `slotboard explain` prints for a person."""

from collections.abc import Iterator

from devices.inventory.quantity import format_cpu_list
from devices.manifests.workloads import Manifest
from devices.topology import Snapshot, Verdict


def report(verdict: Verdict, manifest: Manifest, snapshot: Snapshot) -> Iterator[str]:
    reason = f" ({verdict.reason})" if verdict.reason else ""
    node = snapshot.node.metadata.name or "the node"
    yield f"{manifest.title} on {node}: {verdict.verdict}{reason}"
    yield from filter(None, (verdict.summary, verdict.advice))
    pinned = [container for container in verdict.containers if container.cpu_ids]
    sections = {
        "Exclusive CPUs": [f"{each.name}: {format_cpu_list(each.cpu_ids)}" for each in pinned],
        "In the way": [f"{each.pod}: {each.summary}" for each in verdict.in_the_way],
        "Warnings": verdict.warnings,
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", f"{title}:")
            yield from (f"  {line}" for line in lines)
