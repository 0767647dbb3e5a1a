"""The merge against a walk over every combination, which is how the kubelet does it."""

import itertools
import random
from functools import reduce
from operator import and_

import pytest

from devices.topology.hints import Hint, Hints, fallback_hint, preferred_hint
from devices.topology.masks import bits, from_bits, space


def walk(size, lists, single, distances):
    """`lists` hold pairs of a mask, or None for any, and whether it is preferred."""
    everything = (1 << size) - 1
    lists = [hints or [(None, False)] for hints in lists] or [[(None, True)]]
    if single:
        lists = [[(m, p) for m, p in of if p and (m or 1).bit_count() == 1] for of in lists]
    widths = [min((m.bit_count() for m, _ in hints if m), default=0) for hints in lists]

    def rank(result):
        mask, preferred = result
        width, nodes = mask.bit_count(), list(bits(mask))
        spread = (
            sum(distances[a][b] for a in nodes for b in nodes) if distances and not single else 0
        )
        fitness = (0, width) if preferred else (width > max(widths), abs(width - max(widths)))
        return not preferred, fitness, spread, mask

    results = []
    for combination in itertools.product(*lists):
        masks = {mask for mask, _ in combination if mask}
        preferred = len(masks) <= 1 and all(flag for _, flag in combination)
        if merged := reduce(and_, masks, everything):
            results.append((merged, preferred))
    mask, preferred = min(results, key=rank, default=(everything, False))
    return Hint(None if single and mask == everything else mask, preferred)


@pytest.mark.parametrize("seed", range(4))
def test_the_merge_agrees_with_a_walk_over_every_combination(seed):
    rng, winners = random.Random(seed), set()
    for _ in range(500):
        size = rng.randint(1, 6)
        masks, lists = range(1, 1 << size), []
        for _ in range(rng.randint(0, 4)):
            offered = rng.sample(masks, rng.randint(0, min(len(masks), 7)))
            width = rng.choice([1, 1, 2, 3])
            lists.append([(m, m.bit_count() == width or rng.random() < 0.1) for m in offered])
        distances = None
        if rng.random() < 0.5:
            distances = tuple(tuple(rng.choices([10, 12, 21], k=size)) for _ in range(size))
        options = {"single": rng.random() < 0.25, "distances": distances}
        families = [
            Hints("r", from_bits(m for m, _ in of), from_bits(m for m, p in of if p), 1)
            for of in lists
        ]

        merged = preferred_hint(space(size), families, **options)
        merged = merged or fallback_hint(space(size), families, **options)

        assert merged == walk(size, lists, **options), (size, lists, options)
        winners.add((merged.preferred, (merged.mask or 0).bit_count()))
    assert len(winners) >= 10


def test_covering_agrees_with_adding_up_each_mask():
    rng = random.Random(1)
    for _ in range(500):
        size, scale = rng.randint(1, 7), rng.choice([3, 50, 1 << 40])
        supply = tuple(
            (rng.randrange(2 << size), rng.randrange(scale)) for _ in range(rng.randint(0, 8))
        )
        need = rng.choice([rng.randrange(3 * scale), sum(n for _, n in supply[:2]), 1, 2, 4])

        expected = [
            mask
            for mask in range(1, 1 << size)
            if sum(amount for home, amount in supply if home & mask) >= need
        ]

        assert list(bits(space(size).covering(supply, need))) == expected
