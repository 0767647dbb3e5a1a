"""A fleet of any size, to load into a real API server or to replay into the Observer.

Objects are made as they are needed, so the largest fleet takes no more memory than a page.
"""

import base64
import os
from dataclasses import dataclass
from itertools import islice

import httpx
import msgspec

from devices import observe
from devices.core import leases
from devices.inventory import report
from devices.inventory.events import Changed, Heard, Kind, Listed, SourceState
from tests.support.polling import eventually

from .fleet_machines import Machine

SCALE = float(os.environ.get("SLOTBOARD_BENCH_SCALE", 1))
PAGE = 500
ETCD_FOLDERS = {
    Kind.NODES: "minions",
    Kind.PODS: "pods",
    Kind.REPORTS: f"{report.GROUP}/{report.PLURAL}",
    Kind.LEASES: "leases",
}


def scaled(count):
    """A full-size count, shrunk by SLOTBOARD_BENCH_SCALE."""
    return max(round(count * SCALE), 1)


@dataclass(frozen=True)
class Fleet:
    """`Fleet(scaled(5000), 30)` is the largest that Slotboard is designed for."""

    nodes: int
    pods_per_node: int = 20
    seed: int = 0
    holders: int | None = None  # of devices on each node; otherwise from none to many

    def machine(self, index):
        return Machine(index, self.pods_per_node, self.seed, self.holders)

    def objects(self, kind):
        if kind not in ETCD_FOLDERS:
            return
        for machine in map(self.machine, range(self.nodes)):
            if kind == Kind.PODS:
                yield from machine.pods()
            else:
                single = {Kind.NODES: machine.node, Kind.REPORTS: machine.report}
                yield single.get(kind, machine.lease)()

    def first_sync(self):
        """Batches of events: a list of every kind, then a renewal from every agent."""
        for kind in Kind:
            pages = _chunks(map(raw, self.objects(kind)), PAGE)
            page, first = next(pages, []), True
            for following in pages:
                yield [Listed(kind, page, first, False, "1")]
                page, first = following, False
            yield [Listed(kind, page, first, True, "1"), Heard(kind, SourceState.WATCHING)]
        for renewed in _chunks(self.objects(Kind.LEASES), PAGE):
            yield [Changed(Kind.LEASES, raw(lease), False, "2") for lease in renewed]
        yield [Heard(kind, SourceState.WATCHING) for kind in Kind]

    def replay(self, cluster):
        """Store the fleet as a registered cluster's. Returns the Observer, for further events.

        Sources go stale unless it is given `Heard` events, as sync would give them.
        """
        leases.revoke(cluster.pk)
        observer = observe.Observer(leases.take(cluster.pk))
        for events in self.first_sync():
            observer.apply(events)
            while observer.busy:
                observer.apply([])
        return observer

    def load(self, control_plane, kinds=tuple(ETCD_FOLDERS)):
        """Fill a private ControlPlane, which needs the NodeReport CRD if reports are among `kinds`.

        Objects go straight into etcd, which is far quicker and keeps their uids and status.
        To renew the Leases, load `[Kind.LEASES]` again.
        """
        for kind in kinds:
            put_in_etcd(control_plane, ETCD_FOLDERS[kind], self.objects(kind))


def settle(observer, events=()):
    """Apply events, keep the sources current, and rebuild all that follows."""
    observer.apply([*events, *(Heard(kind, SourceState.WATCHING) for kind in Kind)])
    while observer.busy:
        observer.apply([])


def put_in_etcd(control_plane, folder, objects):
    objects, url = iter(objects), f"{control_plane.etcd_url}/v3/kv/"
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as etcd:
        for chunk in _chunks(objects, 50):
            puts = [_put(folder, each) for each in chunk]
            etcd.post("txn", json={"success": puts}).raise_for_status()
    # Version 0 is answered from the watch cache, which has then caught up.
    eventually(lambda: control_plane.get(chunk[-1], resourceVersion=0))


def raw(manifest):
    return msgspec.Raw(msgspec.json.encode(manifest))


def _chunks(items, size):
    return iter(lambda: list(islice(items, size)), [])


def _put(folder, manifest):
    meta = manifest["metadata"]
    meta.pop("resourceVersion", None)
    parts = ("/registry", folder, meta.get("namespace"), meta["name"])
    entry = {"key": "/".join(filter(None, parts)).encode(), "value": msgspec.json.encode(manifest)}
    return {"request_put": {name: base64.b64encode(each).decode() for name, each in entry.items()}}
