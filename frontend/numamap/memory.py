"""A NUMA node's memory and hugepages as bars."""

from collections.abc import Sequence
from contextlib import suppress

from devices.fleet.queries.node_detail import Tenant
from devices.inventory.quantity import amount
from devices.inventory.report import MemoryState, MemoryTable, NumaNode
from frontend.numamap.occupants import NO_TINT, pinned_memory
from frontend.numamap.shapes import MemoryBar, Occupant, Segment
from frontend.wording import byte_size

Share = tuple[int, str, str, str]  # size, holder's name, key and tint


def memory_bars(
    numa: NumaNode, state: MemoryState | None, holders: Sequence[tuple[Tenant, Occupant]]
) -> list[MemoryBar]:
    if state is None:
        return [MemoryBar(kind, size, None, []) for kind, size in _installed(numa).items()]
    pinned = [(pinned_memory(tenant, numa.id), occupant) for tenant, occupant in holders]
    return [
        _bar(
            kind,
            table,
            [(sizes[kind], o.name, o.key, o.tint) for sizes, o in pinned if sizes[kind]],
            grouped=len(state.cells) > 1,
        )
        for kind, table in sorted(state.tables.items(), key=lambda pair: pair[0] != "memory")
        if table.allocatable > 0
    ]


def _installed(numa: NumaNode) -> dict[str, int | None]:
    sizes = {"memory": numa.memory_bytes}
    for page_size, pages in numa.hugepages.items():
        with suppress(ValueError):
            if pages:
                sizes[f"hugepages-{page_size}"] = pages * amount("memory", page_size)
    return sizes


def _bar(kind: str, table: MemoryTable, shares: list[Share], *, grouped: bool) -> MemoryBar:
    """Pods' own blocks are preferred to that state, which still counts pods that have ended."""
    if grouped and shares:
        # A block that spans NUMA nodes does not say how much of it lies in each.
        _, names, keys, tints = zip(*shares, strict=True)
        tint = tints[0] if len(tints) == 1 else NO_TINT
        shares = [(table.allocatable - table.free, ", ".join(names), " ".join(keys).strip(), tint)]
    segments, start, scale = [], 0, 100 / table.allocatable
    for size, name, key, tint in shares:
        title = f"{name}: {byte_size(size)}"
        segments.append(Segment(round(start * scale, 2), round(size * scale, 2), title, key, tint))
        start += size
    return MemoryBar(kind, table.allocatable, start, segments)
