"""The memory manager's Static policy."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.inventory.quantity import amount, amounts
from devices.inventory.report import KubeletSettings, MemoryState, NumaNode
from devices.topology.demand import Amounts, Ask, Shortage
from devices.topology.hints import Hint, Hints, hints_at_width
from devices.topology.masks import Space, bits, lowest, per_node, space
from devices.topology.rules import Undecidable


class Block(Value, frozen=True):
    mask: int
    type: str
    size: int


class MemoryManager(Value, frozen=True):
    types: tuple[str, ...]
    allocatable: tuple[tuple[int, ...], ...]  # by type, then by NUMA node
    free: tuple[tuple[int, ...], ...]
    groups: tuple[int, ...]  # by NUMA node: the mask last allocated on it
    block_counts: tuple[int, ...]
    # Of the pod being admitted:
    reusable: tuple[Block, ...] = ()
    init_blocks: tuple[Block, ...] = ()

    @property
    def _masks(self) -> Space:
        return space(len(self.groups))

    def by_node(self, kind: str, *, idle: bool = False) -> tuple[int, ...]:
        if kind not in self.types:
            return (0,) * len(self.groups)
        return (self.allocatable if idle else self.free)[self.types.index(kind)]

    def hints(self, wanted: Amounts) -> list[Hints]:
        """One copy for each type. Where nothing fits, the kubelet gives no opinion at all."""
        offered, width = self._offer(wanted)
        return [hints_at_width(self._masks, kind, offered, width) for kind, _ in wanted if offered]

    def allocate(self, ask: Ask, hint: Hint, check_groups: bool) -> tuple["MemoryManager", int]:
        """The manager afterwards, and the mask that the container is pinned to. Raises Shortage."""
        mask, preferred = hint.mask, hint.preferred
        if mask is None:
            mask, preferred = self._best(ask.memory, 0, preferred)
        if not self._holds(mask, ask.memory, {}):
            mask, preferred = self._best(ask.memory, mask, preferred)
        if check_groups and mask.bit_count() > 1 and not self._respects_groups(mask):
            raise Shortage("memory", "[memorymanager] preferred hint violates NUMA node allocation")
        manager = self
        for kind, size in ask.memory:
            manager = manager._grant(Block(mask, kind, size), ask.exits)
        return manager, mask

    def finish_pod(self) -> "MemoryManager":
        """Unlike CPUs and devices, init containers' memory returns once later containers start."""
        return replace(self.release(self.init_blocks), reusable=(), init_blocks=())

    def charge(self, block: Block) -> "MemoryManager":
        free, groups, counts = list(self.by_node(block.type)), [*self.groups], [*self.block_counts]
        left = block.size
        for node in bits(block.mask):
            taken = min(left, free[node])
            free[node] -= taken
            left -= taken
            groups[node] = block.mask
            counts[node] += 1
        return self._with(block.type, free, groups, counts)

    def release(self, blocks: Iterable[Block]) -> "MemoryManager":
        manager = self
        for block in blocks:
            manager = manager._release(block)
        return manager

    def _release(self, block: Block) -> "MemoryManager":
        free, groups, counts = list(self.by_node(block.type)), [*self.groups], [*self.block_counts]
        left = block.size
        for node in bits(block.mask & (1 << len(groups)) - 1):
            # It goes back to the lowest nodes that have any in use, however it was charged.
            returned = min(left, self.by_node(block.type, idle=True)[node] - free[node])
            free[node] += returned
            left -= returned
            counts[node] = max(0, counts[node] - 1)
            if not counts[node]:
                groups[node] = 1 << node
        return self._with(block.type, free, groups, counts)

    def _with(
        self, kind: str, free: list[int], groups: list[int], counts: list[int]
    ) -> "MemoryManager":
        tables = zip(self.types, self.free, strict=True)
        updated = tuple(tuple(free) if each == kind else table for each, table in tables)
        return replace(self, free=updated, groups=tuple(groups), block_counts=tuple(counts))

    def _reusable(self) -> dict[tuple[int, str], int]:
        return {(block.mask, block.type): block.size for block in self.reusable}

    def _holds(self, mask: int, wanted: Amounts, reusable: Mapping[tuple[int, str], int]) -> bool:
        return all(
            sum(self.by_node(kind)[node] for node in bits(mask)) + reusable.get((mask, kind), 0)
            >= size
            for kind, size in wanted
        )

    def _respects_groups(self, mask: int) -> bool:
        if mask.bit_count() == 1:
            return self.groups[lowest(mask)].bit_count() <= 1
        return all(self.groups[node] == mask for node in bits(mask) if self.block_counts[node])

    def _offer(self, wanted: Amounts) -> tuple[int, int]:
        masks = self._masks
        idle = roomy = masks.every_mask
        for kind, size in wanted:
            idle &= masks.covering(per_node(self.by_node(kind, idle=True)), size)
            roomy &= masks.covering(per_node(self.by_node(kind)), size)
        for mask in {block.mask for block in self.reusable}:
            roomy |= self._holds(mask, wanted, self._reusable()) << mask
        # A node in use can serve only its own group.
        allowed = masks.within(sum(1 << n for n, used in enumerate(self.block_counts) if not used))
        for mask in {*self.groups, *(1 << node for node in range(masks.size))}:
            if 0 < mask <= masks.all_nodes and self._respects_groups(mask):
                allowed |= 1 << mask
        return idle & roomy & allowed, masks.narrowest(idle)

    def _best(self, wanted: Amounts, around: int, must_prefer: bool) -> tuple[int, bool]:
        """The narrowest mask that has room and contains `around`, and whether it is preferred."""
        masks = self._masks
        offered, width = self._offer(wanted)
        offered &= masks.containing(around)
        narrowest = masks.narrowest(offered)
        if not offered and around:
            problem = "find NUMA nodes to extend the current topology hint"
        elif not offered:
            problem = "get the default NUMA affinity, no NUMA nodes with enough memory is available"
        elif must_prefer and narrowest != width:
            problem = f"find the {'extended' if around else 'default'} preferred hint"
        else:
            return lowest(offered & masks.of_width[narrowest]), narrowest == width
        raise Shortage("memory", f"[memorymanager] failed to {problem}")

    def _grant(self, block: Block, exits: bool) -> "MemoryManager":
        reusable, key = self._reusable(), (block.mask, block.type)
        had = reusable.get(key, 0)
        charged = self.charge(replace(block, size=max(0, block.size - had)))
        reusable[key] = max(had, block.size) if exits else max(0, had - block.size)
        # Earlier init blocks shrink by what this one takes over.
        init_blocks, left = [], block.size
        for earlier in self.init_blocks:
            taken = min(left, earlier.size) if (earlier.mask, earlier.type) == key else 0
            init_blocks.append(replace(earlier, size=earlier.size - taken))
            left -= taken
        return replace(
            charged,
            reusable=tuple(Block(*key, size) for key, size in reusable.items() if size),
            init_blocks=(*init_blocks, block) if exits else tuple(init_blocks),
        )


def from_checkpoint(states: Iterable[MemoryState], groups: Iterable[int]) -> MemoryManager:
    states = list(states)
    types = tuple(sorted({kind for state in states for kind in state.tables}))
    tables = [[state.tables.get(kind) for state in states] for kind in types]
    return MemoryManager(
        types,
        tuple(tuple(table.allocatable if table else 0 for table in row) for row in tables),
        tuple(tuple(table.free if table else 0 for table in row) for row in tables),
        tuple(groups),
        tuple(state.assignments for state in states),
    )


def from_hardware(nodes: Iterable[NumaNode], settings: KubeletSettings) -> MemoryManager:
    """The manager of an idle machine. Raises Undecidable."""
    sizes: list[Counter[str]] = []
    try:
        reserved = {entry.numa_node: amounts(entry.limits) for entry in settings.reserved_memory}
        for node in nodes:
            if node.memory_bytes is None:
                raise Undecidable(f"the memory of NUMA node {node.id} is not reported")
            pages = {f"hugepages-{s}": amount("memory", s) * n for s, n in node.hugepages.items()}
            total = Counter({"memory": node.memory_bytes - sum(pages.values()), **pages})
            sizes.append(total - Counter(reserved.get(node.id, {})))
    except ValueError as error:
        raise Undecidable(f"the machine's memory cannot be read: {error}") from None
    types = tuple(sorted({kind for node in sizes for kind in node}))
    table = tuple(tuple(node[kind] for node in sizes) for kind in types)
    alone = tuple(1 << node for node in range(len(sizes)))
    return MemoryManager(types, table, table, alone, (0,) * len(sizes))
