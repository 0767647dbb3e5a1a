"""Who waits in a cluster now. Finding them is cheap; each comes with how to explain it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from devices.chunks import grouped
from devices.errors import Unavailable
from devices.inventory import kueue, warnings
from devices.inventory.objects import Pod, condition_of
from devices.waiting.rules import pods, queues
from devices.waiting.rules.causes import Causes
from devices.waiting.rules.diagnosis import Stage
from devices.waiting.rules.facts import Facts
from devices.waiting.rules.uncreated import Uncreated
from devices.waiting.rules.waiters import (
    ReadController,
    Waiter,
    Workload,
    wants_devices,
    workload_of,
)

# A workload is shown at the first of these that holds back any of its pods.
PRECEDENCE = (Stage.QUEUE, Stage.QUOTA, Stage.GATE, Stage.NUMA, Stage.SCHEDULER, Stage.STARTING)
# Kubernetes limits neither what an Event or an owner reference names, nor a sum of pod sets.
# PostgreSQL limits both.
MAX_NAME = 253
MAX_PODS = 2**31 - 1


class Census:
    def __init__(self, facts: Facts, read: ReadController) -> None:
        self._facts, self._read_controller, self._now = facts, read, facts.now
        self._causes = Causes(facts)

    def waiters(
        self, wanted: Callable[[Workload], bool] = lambda _: True
    ) -> dict[Workload, Waiter]:
        """Leaving out the pods of workloads that are not `wanted` may spare reading the nodes."""
        pending = [pod for pod in self._facts.pending() if not pod.metadata.deletion_timestamp]
        by_name = {(pod.metadata.namespace, pod.metadata.name): pod for pod in pending}
        events = self._facts.objects(warnings.Event) or []
        events = sorted(events, key=lambda each: each.last_at or self._now)
        uncreated = Uncreated(self._facts, self._causes, self._read_controller)
        everyone = (
            *self._queued(by_name),
            *uncreated.waiters(events, by_name),
            *self._refused(wanted),
            *self._with_pods([pod for pod in pending if wanted(workload_of(pod))], events),
        )
        counts = Counter(map(workload_of, pending))
        return {
            workload: _merged(own, counts[own[0].workload])
            for workload, own in grouped(everyone, _storable_name).items()
            if wanted(own[0].workload)
        }

    def _with_pods(self, pending: list[Pod], events: list[warnings.Event]) -> Iterator[Waiter]:
        """One for each workload: its first pod at the earliest stage, with devices if any has."""
        about = grouped(events, lambda each: each.involved_object.uid)
        for workload, own in grouped(pending, workload_of).items():
            pod = min(own, key=lambda p: (PRECEDENCE.index(_stage_of(p)), not wants_devices(p)))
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
                since=own[0].metadata.creation_timestamp,
                pods=len(own),
                pod=pod.metadata.name,
                wants_devices=any(map(wants_devices, own)),
                message=message,
                shape=shape,
                explain=explain,
                unschedulable=scheduled.reason == "Unschedulable",
            )

    def _refused(self, wanted: Callable[[Workload], bool]) -> Iterator[Waiter]:
        """Controllers whose pods a kubelet keeps refusing. Each pod waits for only a moment."""
        for pod, since in self._facts.rejected():
            if wanted(workload_of(pod)) and self._awaits_replacement(pod):
                shape, explain = self._causes.placement(pod, pod.spec.node_name)
                yield Waiter(
                    workload=workload_of(pod),
                    stage=Stage.NUMA,
                    since=since,
                    pod=pod.metadata.name,
                    wants_devices=wants_devices(pod),
                    message=pod.status.message,
                    shape=shape,
                    explain=explain,
                )

    def _awaits_replacement(self, refused: Pod) -> bool:
        controller = refused.metadata.controller
        if controller is None:
            return False
        if controller.kind == "Job":  # It may have given up.
            try:
                job = self._read_controller(refused.metadata.namespace, "Job", controller.name)
                return bool(job and job.missing > 0)
            except Unavailable:
                pass
        started = self._facts.newest_pod([workload_of(refused)], ("Running", "Succeeded"))
        created_at = started.metadata.creation_timestamp if started else None
        return not created_at or created_at < (refused.metadata.creation_timestamp or self._now)

    def _queued(self, pending: dict[tuple[str, str], Pod]) -> Iterator[Waiter]:
        for workload in self._facts.objects(kueue.Workload) or ():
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
