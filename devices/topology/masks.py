"""Sets of NUMA nodes, and sets of those sets.

A *mask* has one bit for each NUMA node, by its position among the machine's ids, so masks order
as the kubelet's do. A *family* has one bit for each mask: bit 0b101 says that {0, 2} is in it. One
integer operation on families thus does what the kubelet does in a loop over every mask.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from operator import add, mul, sub

MAX_NUMA_NODES = 16

Supply = tuple[tuple[int, int], ...]  # pairs of a mask and an amount that lies on its nodes

_TO_COUNTS = bytes.maketrans(b"01", b"\0\1")


def bits(number: int) -> Iterator[int]:
    """The positions of the set bits, lowest first."""
    digits = bin(number)[:1:-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


def from_bits(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))


def lowest(number: int) -> int:
    return (number & -number).bit_length() - 1


def per_node(amounts: Iterable[int]) -> Supply:
    return tuple((1 << node, amount) for node, amount in enumerate(amounts))


class Space:
    """Every non-empty mask of a machine."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.all_nodes = (1 << size) - 1
        self.every_mask = (1 << (1 << size)) - 2
        self._with_node: list[int] = []
        self.of_width = [1]
        for node in range(size):
            half = 1 << node
            self._with_node = [family | family << half for family in self._with_node]
            self._with_node.append(((1 << half) - 1) << half)
            pairs = zip([*self.of_width, 0], [0, *self.of_width], strict=True)
            self.of_width = [without | narrower << half for without, narrower in pairs]

    def touching(self, mask: int) -> int:
        family = 0
        for node in bits(mask & self.all_nodes):
            family |= self._with_node[node]
        return family

    def within(self, mask: int) -> int:
        return self.every_mask & ~self.touching(~mask)

    def containing(self, mask: int) -> int:
        family = self.every_mask
        for node in bits(mask):
            family &= self._with_node[node]
        return family

    def narrowest(self, family: int) -> int:
        """The least width in a family; for an empty one, the machine's, as in the kubelet."""
        return next((w for w, masks in enumerate(self.of_width) if family & masks), self.size)

    def covering(self, supply: Supply, need: int) -> int:
        """The masks that touch at least `need` of the supply."""
        return _covering(self, supply, need) if need > 0 else self.every_mask

    def intersections(self, families: Sequence[int]) -> int:
        """Every non-empty result of intersecting one mask from each family.

        The number of combinations whose result contains a mask is the product, over the families,
        of how many of their masks contain it. Inverting that sum leaves the combinations whose
        result is the mask itself, so the cost is linear in families where walking is exponential.
        """
        if len(families) == 1:
            return families[0]
        combinations = [1] * (1 << self.size)
        for family in families:
            members = f"{family:0{1 << self.size}b}"[::-1].encode().translate(_TO_COUNTS)
            combinations = list(map(mul, combinations, self._over_supersets(members, add)))
        exact = self._over_supersets(combinations, sub)
        return int("".join("1" if count else "0" for count in reversed(exact)), 2) & ~1

    def _over_supersets(self, values: Sequence[int], fold: Callable[..., int]) -> Sequence[int]:
        # Each round folds the lowest bit and rotates it to the top.
        for _ in range(self.size):
            values = [*map(fold, values[::2], values[1::2]), *values[1::2]]
        return values


@cache
def space(size: int) -> Space:
    return Space(size)


@lru_cache(maxsize=1024)
def _covering(masks: Space, supply: Supply, need: int) -> int:
    # A binary counter for every mask at once, one family per digit. Each starts `need` short of
    # overflowing, so the masks that overflow are those that reach it.
    digits = range(need.bit_length())
    counter = [masks.every_mask * (-need >> digit & 1) for digit in digits]
    overflowed = 0
    for home, amount in supply:
        if amount <= 0:
            continue
        touching, amount, carry = masks.touching(home), min(amount, need), 0
        for digit in digits:
            before = counter[digit]
            if amount >> digit & 1:
                counter[digit] = before ^ touching ^ carry
                carry = before & touching | carry & (before ^ touching)
            elif carry:
                counter[digit] = before ^ carry
                carry &= before
        overflowed |= carry
    return overflowed
