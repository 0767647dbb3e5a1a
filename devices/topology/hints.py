"""The Topology Manager's merge, without its walk over every combination of hints."""

from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import and_

from devices.inventory.base import Value
from devices.topology.masks import Space, bits, lowest

Distances = tuple[tuple[int, ...], ...]


class Hint(Value, frozen=True):
    mask: int | None = None  # None is any NUMA node
    preferred: bool = False


class Hints(Value, frozen=True):
    """What one resource offers. One with no opinion has no Hints; an impossible one, empty ones."""

    resource: str
    offered: int  # a family of masks
    preferred: int  # a part of `offered`
    width: int  # the fewest NUMA nodes that could hold the request if they were idle


def hints_at_width(masks: Space, resource: str, offered: int, width: int) -> Hints:
    return Hints(resource, offered, offered & masks.of_width[width], width)


def preferred_hint(
    masks: Space, lists: Sequence[Hints], *, single: bool, distances: Distances | None = None
) -> Hint | None:
    """The best mask that every resource prefers, if there is one."""
    if not lists:
        return Hint(None if single else masks.all_nodes, True)
    common = reduce(and_, (hints.preferred for hints in lists))
    common &= masks.of_width[1 if single else masks.narrowest(common)]
    if not common:
        return None
    mask = _closest(common, None if single else distances)
    return Hint(None if single and mask == masks.all_nodes else mask, True)


def fallback_hint(
    masks: Space, lists: Sequence[Hints], *, single: bool, distances: Distances | None = None
) -> Hint:
    """The winner when no mask is preferred by all."""
    if single:
        return Hint()
    families = [hints.offered for hints in lists if hints.offered]
    reachable = masks.intersections(families) if families else 0
    if not reachable:
        return Hint(masks.all_nodes)
    target = max(map(masks.narrowest, families))
    widths = (*range(target, 0, -1), *range(target + 1, masks.size + 1))
    best = next(filter(None, (reachable & masks.of_width[width] for width in widths)))
    return Hint(_closest(best, distances))


@lru_cache(maxsize=256)
def _closest(equally_wide: int, distances: Distances | None) -> int:
    if distances is None:
        return lowest(equally_wide)

    def total_distance(mask: int) -> int:
        nodes = list(bits(mask))
        return sum(sum(map(distances[node].__getitem__, nodes)) for node in nodes)

    return min(bits(equally_wide), key=total_distance)
