"""Who waits in a cluster now. Finding them is cheap; each comes with how to explain it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import msgspec

from devices import models
from devices.admissions.services import ORIGIN as REFUSALS
from devices.core.listing import grouped
from devices.core.reading import Reading
from devices.errors import Unavailable
from devices.inventory import kueue, warnings
from devices.inventory.events import Kind
from devices.inventory.objects import Pod, condition_of
from devices.inventory.rejections import SMT_ERROR, TOPOLOGY_ERROR
from devices.models.observed import stable_id
from devices.waiting.queries.causes import Causes
from devices.waiting.queries.uncreated import Uncreated
from devices.waiting.queries.waiters import ReadController, Waiter, Workload, workload_of
from devices.waiting.rules import pods, queues
from devices.waiting.rules.diagnosis import Stage

# A workload is shown at the first of these that holds back any of its pods.
PRECEDENCE = (Stage.QUEUE, Stage.QUOTA, Stage.GATE, Stage.NUMA, Stage.SCHEDULER, Stage.STARTING)
# Kubernetes limits neither what an Event or an owner reference names, nor a sum of pod sets.
# PostgreSQL limits both.
MAX_NAME = 253
MAX_PODS = 2**31 - 1


class _Pending(NamedTuple):
    pod: Pod
    wants_devices: bool


class Census:
    """The reading must be of every namespace."""

    def __init__(self, reading: Reading, cluster_id: int, read: ReadController) -> None:
        self._id, self._read_controller, self._now = cluster_id, read, reading.now
        self._name = reading.cluster_names[cluster_id]
        self._pods = models.Pod.objects.filter(cluster=cluster_id)
        self._causes = Causes(reading, cluster_id)

    def waiters(self) -> dict[Workload, Waiter]:
        pending = self._pending()
        by_name = {(pod.metadata.namespace, pod.metadata.name): pod for pod, _ in pending}
        events = sorted(self._causes.objects(warnings.Event), key=lambda e: e.last_at or self._now)
        uncreated = Uncreated(self._id, self._causes, self._read_controller, self._now)
        everyone = (
            *self._queued(by_name),
            *uncreated.waiters(events, by_name),
            *self._refused(),
            *self._with_pods(pending, events),
        )
        counts = Counter(workload_of(pod) for pod, _ in pending)
        return {
            workload: _merged(own, counts[own[0].workload])
            for workload, own in grouped(everyone, _storable_name).items()
        }

    def _pending(self) -> list[_Pending]:
        """Oldest first."""
        rows = self._pods.filter(phase="Pending").order_by("created_at", "name")
        decode = msgspec.json.Decoder(Pod).decode
        found = (
            _Pending(decode(body), wants)
            for body, wants in rows.values_list("body", "wants_devices")
        )
        return [each for each in found if not each.pod.metadata.deletion_timestamp]

    def _with_pods(self, pending: list[_Pending], events: list[warnings.Event]) -> Iterator[Waiter]:
        """One for each workload: its first pod at the earliest stage, with devices if any has."""
        about = grouped(events, lambda each: each.involved_object.uid)
        for workload, own in grouped(pending, lambda each: workload_of(each.pod)).items():
            pod, _ = min(
                own, key=lambda p: (PRECEDENCE.index(_stage_of(p.pod)), not p.wants_devices)
            )
            stage, scheduled = _stage_of(pod), condition_of(pod.status.conditions, "PodScheduled")
            message = scheduled.message
            if stage == Stage.SCHEDULER:
                shape, explain = self._causes.placement(pod)
            elif stage == Stage.GATE:
                shape = self._causes.key(pod.spec.scheduling_gates)
                explain = partial(pods.gated, pod)
            else:
                said = pods.complaint(pod, about.get(pod.metadata.uid, ()))
                shape, message = self._causes.key(pod.metadata.uid, said.reason), said.message
                explain = partial(self._causes.starting, pod, said)
            yield Waiter(
                workload=workload,
                stage=stage,
                since=own[0].pod.metadata.creation_timestamp,
                pods=len(own),
                pod=pod.metadata.name,
                wants_devices=any(each.wants_devices for each in own),
                message=message,
                shape=shape,
                explain=explain,
                unschedulable=scheduled.reason == "Unschedulable",
            )

    def _refused(self) -> Iterator[Waiter]:
        """Controllers whose pods a kubelet keeps refusing. Each pod waits for only a moment."""
        standing = models.Finding.objects.filter(cluster=self._id, origin=REFUSALS, closed_at=None)
        for finding in standing.order_by("-opened_at"):
            evidence = finding.evidence
            if evidence["reason"] not in (TOPOLOGY_ERROR, SMT_ERROR) or not evidence["per_minute"]:
                continue
            key = stable_id(self._name, Kind.PODS, evidence["latest_uid"])
            row = self._pods.filter(pk=key).first()
            if row and self._awaits_replacement(row):
                shape, explain = self._causes.placement(row.parsed, finding.node)
                yield Waiter(
                    workload=workload_of(row.parsed),
                    stage=Stage.NUMA,
                    since=finding.opened_at,
                    pod=row.name,
                    wants_devices=row.wants_devices,
                    message=row.parsed.status.message,
                    shape=shape,
                    explain=explain,
                )

    def _awaits_replacement(self, refused: models.Pod) -> bool:
        controller = refused.parsed.metadata.controller
        if controller is None:
            return False
        if controller.kind == "Job":  # It may have given up.
            try:
                job = self._read_controller(refused.namespace, "Job", controller.name)
                return bool(job and job.missing > 0)
            except Unavailable:
                pass
        replacements = self._pods.filter(
            namespace=refused.namespace,
            owner_kind=refused.owner_kind,
            owner_name=refused.owner_name,
            phase__in=("Running", "Succeeded"),
            created_at__gte=refused.created_at or self._now,
        )
        return not replacements.exists()

    def _queued(self, pending: dict[tuple[str, str], Pod]) -> Iterator[Waiter]:
        for workload in self._causes.objects(kueue.Workload):
            namespace = workload.metadata.namespace
            owners = [(namespace, *workload.owner)]
            count = sum(each.count for each in workload.spec.pod_sets)
            if workload.owner[0] == "Pod":  # Its pods exist, and are counted with the pending ones.
                names = ((namespace, each.name) for each in workload.metadata.owner_references)
                owners, count = [workload_of(pending[n]) for n in names if n in pending], 0
            ask = queues.ask_of(workload)
            for owner in dict.fromkeys(owners):
                yield Waiter(
                    workload=owner,
                    stage=Stage.QUEUE,
                    since=queues.queued_since(workload),
                    pods=count,
                    wants_devices=queues.wants_devices(workload, ask),
                    message=queues.word_of(workload).message,
                    shape=self._causes.key(ask),
                    explain=partial(queues.diagnose, ask, self._causes.queues),
                )


def _storable_name(waiter: Waiter) -> Workload:
    namespace, kind, name = waiter.workload
    return namespace, kind[:MAX_NAME], name[:MAX_NAME]


def _merged(own: list[Waiter], pending: int) -> Waiter:
    """One workload's waiters as one. `pending` is how many of its pods exist, and wait."""
    first = min(own, key=lambda each: PRECEDENCE.index(each.stage))
    count = max(pending, first.pods or 0)
    if first.stage == Stage.QUOTA:
        count = pending + first.pods if first.pods else 0
    return replace(
        first,
        since=min((each.since for each in own if each.since), default=None),
        pods=min(count, MAX_PODS) or None,
        wants_devices=any(each.wants_devices for each in own),
    )


def _stage_of(pod: Pod) -> Stage:
    if pod.spec.node_name:
        return Stage.STARTING
    return Stage.GATE if pod.spec.scheduling_gates else Stage.SCHEDULER
