"""One turn at syncing a cluster. Readers wait on the network; writers store what they bring."""

import logging
import random
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial

from django.db import connection

from controlplane import kube
from controlplane.connections import client_for
from controlplane.sync.endpoint import Discovery
from controlplane.sync.inbox import Identified, Inbox
from controlplane.sync.reader import Pace, Reader
from controlplane.sync.writers import write
from devices import observe
from devices.clusters.services.registry import WrongCluster, confirm_identity
from devices.core import leases
from devices.inventory.events import Heard, Kind, SourceState
from devices.inventory.scheduling import OPTIONAL_KINDS
from devices.models import Cluster

logger = logging.getLogger(__name__)

TICK = 0.5  # seconds within which a stop is noticed
GATHER = 0.03  # lets a burst share a transaction, and other writers have the database
GIVE_WAY = 1.0  # likewise while the extender binds in a burst, as each binding is a write
READER_STACK = 2**20  # bytes; thousands of the usual 8 MiB would exceed limits on memory
PACE = Pace()
USUAL_SWITCH = sys.getswitchinterval()
SWITCH_PER_READER = 20e-6  # seconds; about what it costs a waiting thread to look for the GIL

_running: set[int] = set()  # in this process; spares the database a flood of duplicates
_starting = threading.Lock()  # The stack size is the whole process's setting.


def run_turn(cluster_id: int, stop: threading.Event, pace: Pace = PACE) -> bool:
    """Sync for a few minutes, or until stopped. False if the cluster is not ours to sync."""
    connection.close()  # Only the writers need one.
    if cluster_id in _running:
        return False
    _running.add(cluster_id)
    _pace_threads()
    try:
        lease = write(lambda: leases.take(cluster_id))
        if lease is None:
            return False
        try:
            with suppress(leases.LeaseLost):
                _Turn(lease.cluster, write(lambda: observe.Observer(lease)), stop, pace).run()
        finally:
            write(lambda: leases.release(lease))
    finally:
        _running.discard(cluster_id)
    return True


def is_running(cluster_id: int) -> bool:
    """Whether this process has begun a turn, which may still be waiting for its lease."""
    return cluster_id in _running


def _heartbeat() -> float:
    """Seconds between empty batches, in which the Observer renews the lease and ages its rows.

    Hundreds of quiet clusters would keep the database busy with these alone, so they slow down.
    """
    return min(max(len(_running) / 4, 1.5), 15) * random.uniform(0.75, 1)


def _poll(pace: Pace) -> float:
    """Seconds between looks for absent API groups. These too slow down among many clusters."""
    return min(pace.poll * max(len(_running) / 20, 1), max(pace.watch, pace.poll))


def _pace_threads() -> None:
    """A thread that waits for the GIL looks for it once in each switch interval.

    After a stall all readers wait. At the usual 5 ms, thousands would fill the machine with
    looking, and never catch up.
    """
    sys.setswitchinterval(max(USUAL_SWITCH, len(_running) * len(Kind) * SWITCH_PER_READER))


def _start_reader(reader: Reader, name: str) -> None:
    """Never joined: nothing can wake one that is still connecting, but it will time out."""
    with _starting:
        usual = threading.stack_size(READER_STACK)
        try:
            threading.Thread(target=reader.run, name=name, daemon=True).start()
        finally:
            threading.stack_size(usual)


class _Turn:
    def __init__(
        self, cluster: Cluster, observer: observe.Observer, stop: threading.Event, pace: Pace
    ) -> None:
        self._cluster = cluster
        self._observer = observer
        self._stop = stop
        self._pace = pace
        self._inbox = Inbox()
        self._readers: list[Reader] = []
        self._began = time.monotonic()
        self._confirmed = ""

    def run(self) -> None:
        try:
            with client_for(self._cluster) as client, closing(self._inbox):
                discovery = Discovery(client, self._pace.poll)
                self._start_readers(discovery)
                while not self._is_over():
                    discovery.max_age = _poll(self._pace)
                    self._await_batch()
                    write(self._store)
        except (kube.KubeconfigError, WrongCluster) as error:
            write(partial(self._fail, str(error)))
            self._stop.wait(self._pace.longest_retry)

    def _start_readers(self, discovery: Discovery) -> None:
        cursors = self._observer.cursors()
        for kind in Kind:
            reader = Reader(discovery, kind, cursors.get(kind, ""), self._inbox, self._pace)
            self._readers.append(reader)
            _start_reader(reader, f"sync {self._cluster.name} {kind}")

    def _is_over(self) -> bool:
        if self._stop.is_set():
            return True
        age = time.monotonic() - self._began
        states = {reader.state for reader in self._readers}
        prompt = {each.state for each in self._readers if each.kind not in OPTIONAL_KINDS}
        if prompt == {SourceState.FAILING} and not self._cluster.credential:
            # The next turn reads the file afresh, which may have been mended.
            return age > self._pace.longest_retry
        return age > self._pace.turn and SourceState.LISTING not in states

    def _await_batch(self) -> None:
        due = time.monotonic() + _heartbeat()
        while not (self._observer.busy or self._stop.is_set() or time.monotonic() >= due):
            if self._inbox.wait(TICK):
                gather = GIVE_WAY if self._observer.extender_writes > 1 else GATHER
                self._stop.wait(0 if self._inbox.full else gather)
                return

    def _store(self) -> None:
        if self._stop.is_set():
            return
        events, behind = [], self._inbox.full
        for message in self._inbox.take():
            if not isinstance(message, Identified):
                events.append(message)
            elif message.uid != self._confirmed:
                confirm_identity(self._cluster.pk, message.uid)
                self._confirmed = message.uid
        self._observer.apply(events, behind=behind)

    def _fail(self, reason: str) -> None:
        if not self._cluster.sources.filter(detail=reason).exists():
            logger.error("Cluster %s: %s", self._cluster.name, reason)
        self._observer.apply([Heard(kind, SourceState.FAILING, reason) for kind in Kind])
