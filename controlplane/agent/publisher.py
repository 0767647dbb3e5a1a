"""`run`: keeps the node's report current, and renews a Lease as its heartbeat."""

import logging
import math
import random
import time
from dataclasses import dataclass
from typing import NoReturn

from controlplane.agent.cluster import NodeApi
from controlplane.agent.files import Unreadable
from controlplane.agent.reader import Facts, NodeReader
from controlplane.agent.trim import trimmed
from controlplane.kube import KubeError, Throttled
from devices.inventory.objects import Node
from devices.inventory.report import Report
from devices.sources.kubelet import build_report

log = logging.getLogger(__name__)

MAX_RENEWAL_PERIOD = 10
RENEWALS_PER_CHECK = 5  # how seldom we check that the stored report is still ours


@dataclass(frozen=True)
class Pace:
    interval: float  # seconds between reads
    reads_per_renewal: int
    lease_seconds: int

    @classmethod
    def of(cls, interval: float) -> "Pace":
        # Every renewal follows a read, so reads cannot be rarer than renewals.
        interval = min(interval, MAX_RENEWAL_PERIOD)
        period = min(MAX_RENEWAL_PERIOD, 3 * interval)
        reads = min(3, int(MAX_RENEWAL_PERIOD // interval))
        return cls(interval, reads, max(15, math.ceil(4 * period)))


class Publisher:
    def __init__(self, reader: NodeReader, api: NodeApi, pace: Pace) -> None:
        self._reader, self._api, self._pace = reader, api, pace
        self._node: Node | None = None
        self._report = Report()  # the latest, which remembers devices that have since been hidden
        self._stored: str | None = None  # the digest that the cluster has
        self._reads = 0

    def run(self) -> NoReturn:
        failure, pause = "", self._pace.interval
        while True:
            try:
                self.step()
            except (Unreadable, KubeError) as error:
                if str(error) != failure:
                    log.error("Not reporting, and will keep trying: %s", error)
                failure, pause = str(error), min(2 * pause, MAX_RENEWAL_PERIOD)
                wait = error.retry_after if isinstance(error, Throttled) else 0
                # Spread out, or a whole fleet would return to a recovering API server at once.
                time.sleep(wait + pause * random.uniform(0.5, 1))
            else:
                if failure:
                    log.info("Reporting again.")
                failure, pause = "", self._pace.interval
                time.sleep(pause)

    def leave(self) -> None:
        """Report once more and release the Lease, so that no repair counts on a further report."""
        self._reads = 0
        try:
            self.step(last=True)
        except (Unreadable, KubeError) as error:
            log.warning("Leaving the Lease to run out: %s", error)

    def step(self, *, last: bool = False) -> None:
        """Read the node once, and write what is due. After any failure, everything is due."""
        reads, self._reads = self._reads, 0
        renewal_due = reads % self._pace.reads_per_renewal == 0
        check_due = reads % (self._pace.reads_per_renewal * RENEWALS_PER_CHECK) == 0
        if check_due:
            self._reader.refresh()
        facts = self._reader.read(device.id for device in self._report.devices)
        if check_due or self._node is None:
            self._node = self._api.node()
            self._check_stored(self._node)

        report = self._build(facts, self._node)
        # The Node's counts tell an unhealthy device from one that is gone, but they come late.
        doubtful = renewal_due and not all(device.healthy for device in report.devices)
        if not check_due and (doubtful or report.devices != self._report.devices):
            self._node = self._api.node()
            report = self._build(facts, self._node)
        self._log_problems(report)
        self._report = report

        digest = report.digest()
        changed = digest != self._stored
        if changed:
            self._api.write_report(self._node, report, digest)
            self._stored = digest
            log.info("Wrote report %s.", digest)
        if changed or renewal_due:
            self._api.renew_lease(self._node, digest, self._pace.lease_seconds, release=last)
        self._reads = reads + 1

    def _check_stored(self, node: Node) -> None:
        stored, self._stored = self._api.report(), None
        if stored is None:
            return
        if self._report == Report():  # We have just started.
            self._report = Report(devices=stored.report.devices)
        owners = [owner.uid for owner in stored.metadata.owner_references]
        if node.metadata.uid in owners and stored.digest == stored.report.digest():
            self._stored = stored.digest

    def _build(self, facts: Facts, node: Node) -> Report:
        counts = {"capacity": node.status.capacity, "allocatable": node.status.allocatable}
        return trimmed(build_report(facts | counts, self._report))

    def _log_problems(self, report: Report) -> None:
        for problem in report.problems:
            if problem not in self._report.problems:
                log.warning("Unknown to the report (%s): %s", problem.source, problem.message)
