"""Syncing ten times the DRA devices."""

from itertools import count
from statistics import mean, median

from devices.clusters.services import registry as clusters
from devices.core import leases
from devices.inventory.events import Kind, Listed
from devices.models import Slot
from devices.observe import Observer
from tests.support import dra
from tests.support.fleet import event, node, raw

from .fleet import PAGE, scaled
from .measure import steady


def listing(nodes):
    objects = {kind: [] for kind in Kind} | {Kind.CLASSES: [dra.device_class()]}
    for name in (f"n{number}" for number in range(nodes)):
        objects[Kind.NODES].append(node(name))
        objects[Kind.SLICES].append(dra.resource_slice(name, dra.gpus(name, 8)))
        for pair in (0, 2):
            pod = dra.user(f"{name}-{pair}", f"{name}-{pair}", node=name)
            results = [dra.result(name, f"gpu-{pair + n}") for n in (0, 1)]
            claim = dra.allocated(dra.claim(f"{name}-{pair}", count=2), *results, to=[pod])
            objects[Kind.PODS].append(pod)
            objects[Kind.RESOURCE_CLAIMS].append(claim)
    return [
        Listed(kind, [raw(o) for o in own[at : at + PAGE]], not at, at + PAGE >= len(own), "1")
        for kind, own in objects.items()
        for at in range(0, len(own) or 1, PAGE)
    ]


def costs(nodes):
    """Of the first sync, and then of allocating and freeing one device."""
    cluster, pages = clusters.register(f"of-{nodes}"), listing(nodes)
    observer, numbers = Observer(leases.take(cluster.pk)), count()

    def sync():
        for page in pages:
            observer.apply([page])
        while observer.busy:
            observer.apply([])

    def allocate():
        claim = dra.allocated(dra.claim(f"new-{next(numbers)}"), dra.result("n0", "gpu-7"))
        for deleted in (False, True):
            observer.apply([event(claim, deleted)])

    first = steady(sync)
    assert Slot.objects.filter(cluster=cluster, state="held").count() == nodes * 4
    one = median(steady(allocate) for _ in range(11))
    cluster.delete()
    return first, one


def test_dra_sync(transactional_db, figures, collecting_as_a_server):
    costs(2)  # so that imports and caches are charged to neither
    before = [costs(scaled(500)) for _ in range(4)]
    large = costs(scaled(500) * 10)
    after = [costs(scaled(500)) for _ in range(4)]
    small = [mean(column) for column in zip(*before, *after, strict=True)]
    figures.ratio("first sync of ten times the DRA devices", large[0], small[0], at_most=12)
    figures.ratio("one claim among ten times the DRA devices", large[1], small[1], at_most=1.5)
