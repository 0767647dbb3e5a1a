"""How many devices a node has, how many it should have, and which took whose place."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from devices.chunks import grouped
from devices.health.rules.evidence import Memory, NodeEvidence, Seen, Unit
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.quantity import amounts, is_extended

# A kubelet goes on counting a resource for five minutes after its plugin has dropped it.
RELAYING = timedelta(minutes=15)
MATCHED_WITHIN = timedelta(hours=1)
_LAYOUT_LABELS = (
    "node.kubernetes.io/instance-type",
    "nvidia.com/mig.config",
    "nvidia.com/device-plugin.config",
    "nvidia.com/gpu.workload.config",
)


def of_plugins(quantities: dict[str, str]) -> dict[str, int]:
    own = {
        k: v for k, v in quantities.items() if is_extended(k) and not k.startswith(RESOURCE_PREFIX)
    }
    return amounts(own)


def present(node: NodeEvidence) -> dict[str, int]:
    """By resource or driver, healthy or not. Each replica of a shared GPU counts."""
    offered = Counter(u.resource for u in node.devices if not (u.of_plugin or u.withdrawn))
    return dict(offered) | (of_plugins(node.node.status.capacity) if node.node else {})


def replicas(memory: Memory, resource: str) -> int:
    text = memory.layout.get(resource, "")
    return max(int(text), 1) if text.isascii() and text.isdecimal() and len(text) < 9 else 1


def with_counts(node: NodeEvidence, memory: Memory, now: datetime) -> Memory:
    """A count that falls is a loss, unless the devices have just been divided up differently."""
    has, layout = present(node), memory.layout | _layout(node, memory)
    changed = {name for name, value in layout.items() if memory.layout.get(name, value) != value}
    if memory.counts:
        changed |= {name for name in _LAYOUT_LABELS[1:] if name in layout.keys() - memory.layout}
    grown = {name for name, count in has.items() if count > memory.counts.get(name, 0)}
    relaid = {name: at for name, at in memory.relaid_at.items() if now - at < RELAYING}
    for name in memory.counts:
        siblings = (other for other in grown if other != name and _family(other) == _family(name))
        if name in changed or not changed.isdisjoint(_LAYOUT_LABELS) or any(siblings):
            relaid[name] = now
    counts = {
        name: has.get(name, 0)
        if name in relaid
        else max(has.get(name, 0), memory.counts.get(name, 0))
        for name in has | memory.counts
    }
    counts = {name: count for name, count in counts.items() if count}
    return replace(memory, counts=counts, layout=layout, relaid_at=relaid)


def _layout(node: NodeEvidence, memory: Memory) -> dict[str, str]:
    labels = node.node.metadata.labels if node.node else {}
    layout = {name: labels[name] for name in _LAYOUT_LABELS if name in labels}
    for name in present(node) | memory.counts:
        if stated := labels.get(f"{name.removesuffix('.shared')}.replicas"):
            layout[name] = stated
    own = grouped((unit for unit in node.devices if unit.of_plugin), lambda unit: unit.resource)
    return layout | {name: str(max(u.slots for u in units)) for name, units in own.items()}


def _family(resource: str) -> str:
    """One vendor's hardware may move between its resources, or from its plugin to its driver."""
    if resource.startswith(("nvidia.com/gpu", "nvidia.com/mig-", "gpu.nvidia.com")):
        return "NVIDIA GPU"
    return resource.partition("/")[0]


def with_roster(
    node: NodeEvidence, memory: Memory, short: Collection[str], now: datetime
) -> tuple[Memory, dict[str, str]]:
    """Also returns, by the id of each device that has been replaced, that of its successor.

    `short` are the resources of which the node has fewer than it had.
    """
    here = {unit.id: unit for unit in node.devices}
    before = {pk: name for name, ids in memory.roster.items() for pk in ids}
    left = {pk: Seen(name, now) for pk, name in before.items() if pk not in here}
    absent = {pk: seen for pk, seen in (memory.absent | left).items() if pk not in here}
    ailing = {unit.resource for unit in node.devices if unit.ailments}
    vacant = ailing | {seen.resource for seen in absent.values()}
    # The old device may stay listed for a while after the new one has come.
    came = {
        pk: Seen(unit.resource, now)
        for pk, unit in here.items()
        if unit.resource in vacant
        and not unit.ailments
        and pk not in before
        and pk not in memory.absent
        if unit.resource in memory.roster
        or any(s.resource == unit.resource for s in absent.values())
    }
    newcomers = {
        pk: seen
        for pk, seen in (memory.newcomers | came).items()
        if pk in here and (seen.resource in ailing or now - seen.at < MATCHED_WITHIN)
    }
    pairs = _successors(filter(None, map(node.unit, absent)), [here[pk] for pk in newcomers])
    waiting = {*short, *(seen.resource for seen in newcomers.values())}
    roster = grouped(sorted(here), lambda pk: here[pk].resource)
    absent = {
        pk: seen
        for pk, seen in absent.items()
        if pk not in pairs and (seen.resource in waiting or now - seen.at < MATCHED_WITHIN)
    }
    newcomers = {pk: seen for pk, seen in newcomers.items() if pk not in pairs.values()}
    return replace(memory, roster=roster, absent=absent, newcomers=newcomers), pairs


def _successors(absent: Iterable[Unit], newcomers: list[Unit]) -> dict[str, str]:
    """By PCI address; or else where one left, one came, and nothing says that they differ."""
    old, pairs = list(absent), dict[str, str]()
    for same in (_same_address, _could_be):
        new = [unit for unit in newcomers if unit.id not in pairs.values()]
        options = {o.id: [n.id for n in new if same(o, n)] for o in old if o.id not in pairs}
        wanted = Counter(pk for ids in options.values() for pk in ids)
        pairs |= {pk: ids[0] for pk, ids in options.items() if len(ids) == 1 == wanted[ids[0]]}
    return pairs


def _same_address(old: Unit, new: Unit) -> bool:
    return old.resource == new.resource and bool(old.address) and old.address == new.address


def _could_be(old: Unit, new: Unit) -> bool:
    elsewhere = old.numa_nodes and new.numa_nodes and old.numa_nodes != new.numa_nodes
    return old.resource == new.resource and not (elsewhere or (old.address and new.address))
