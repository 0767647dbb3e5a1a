"""The lines that `slotboard explain` prints for a person."""

from collections import Counter
from collections.abc import Iterator

from devices.inventory.quantity import format_cpu_list
from devices.manifests.workloads import Manifest
from devices.simulations.rules.results import Result
from devices.topology import Snapshot, Verdict

MAX_ROWS = 50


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


def table(result: Result) -> list[str]:
    lines = [result.summary, ""]
    width = max((len(each.node) for each in result.nodes), default=0)
    for each in result.nodes[:MAX_ROWS]:
        verdict = f"{each.verdict} ({each.check})" if each.check else each.verdict
        lines.append(f"{each.node:{width}}  {verdict:21}  {each.summary}")
    if len(result.nodes) > MAX_ROWS:
        lines.append(f"... and {len(result.nodes) - MAX_ROWS:,} more; `-o json` lists them all.")
    if len(result.placements) > 1:
        places = Counter((each.node, each.role) for each in result.placements)
        lines += [
            "",
            "Placement:",
            *(f"  {node}: {n} {role}" for (node, role), n in places.items()),
        ]
    return lines
