"""Fit on 5,000 nodes and 150,000 pods."""

import gc
import sys
from statistics import mean
from types import FunctionType, ModuleType

from devices.fleet.queries import scheduling

from .fit_fleet import APART, CLAIM, JOB, ONE, WORKLOADS, Stored
from .fleet import scaled


def megabytes_in(root):
    """Of all the objects that it leads to, code aside."""
    seen, due, total = set(), [root], 0
    while due:
        each = due.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType):
            seen.add(id(each))
            total += sys.getsizeof(each)
            due += gc.get_referents(each)
            due += [getattr(each, name) for name in getattr(each, "__struct_fields__", ())]
    return total / 2**20


def test_fit_simulation(figures, db, collecting_as_a_server):
    small = Stored(scaled(500))
    tenth = mean(small.first(WORKLOADS[ONE]) for _ in range(10))  # as long as one large run
    large, first, again = Stored(scaled(5000)), {}, {}
    for name in (ONE, APART, JOB, CLAIM):
        if name == CLAIM:
            figures.value("remembered, MB", megabytes_in(scheduling._memories))
            large.add_dra()
        first[name], again[name] = large.first(WORKLOADS[name]), large.again(WORKLOADS[name])
    figures.value("remembered with the DRA devices, MB", megabytes_in(scheduling._memories))

    figures.ratio("first Fit, ten times the nodes", first[ONE], tenth, at_most=12)
    figures.ratio("second Fit, 1% of the nodes changed", again[ONE], first[ONE], at_most=1 / 8)
    for name, most in ((APART, 2), (CLAIM, 2), (JOB, 3)):
        figures.ratio(f"{name}, cold", first[name], first[ONE], at_most=most)
        figures.ratio(f"{name}, warm", again[name], again[ONE], at_most=most)
