"""Who waits in a cluster now. Finding them is cheap; each comes with how to explain it."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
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
from devices.inventory.quantity import is_extended
from devices.inventory.rejections import SMT_ERROR, TOPOLOGY_ERROR
from devices.models.observed import stable_id
from devices.teams.services.survey import DENIALS_LAPSE
from devices.waiting.queries.causes import Causes
from devices.waiting.rules import creation, pods, queues
from devices.waiting.rules.diagnosis import Diagnosis, Stage

MAX_CONTROLLERS = 200  # that are asked after; further ones go by their last refusal alone
# A workload is shown at the first of these that holds back any of its pods.
PRECEDENCE = (Stage.QUEUE, Stage.QUOTA, Stage.GATE, Stage.NUMA, Stage.SCHEDULER, Stage.STARTING)


Workload = tuple[str, str, str]  # a namespace, a kind and a name
# Takes a workload's namespace, kind and name. Gives None if it is gone. Raises Unavailable.
ReadController = Callable[[str, str, str], creation.Controller | None]


class Waiter(NamedTuple):
    workload: Workload
    stage: Stage  # as far as it is known without explaining
    since: datetime | None
    pods: int | None
    pod: str
    wants_devices: bool
    message: str
    shape: str
    explain: Callable[[], Diagnosis]
    unschedulable: bool = False  # on the scheduler's word


class Census:
    """The reading must be of every namespace."""

    def __init__(self, reading: Reading, cluster_id: int, read: ReadController) -> None:
        self._reading, self._id, self._read_controller = reading, cluster_id, read
        self._name = reading.cluster_names[cluster_id]
        self._pods = models.Pod.objects.filter(cluster=cluster_id)
        self._causes = Causes(reading, cluster_id)
        rows = self._pods.filter(phase="Pending").values_list("body", "wants_devices")
        decode = msgspec.json.Decoder(Pod).decode
        decoded = ((decode(body), wants) for body, wants in rows.order_by("created_at", "name"))
        self._pending = [pair for pair in decoded if not pair[0].metadata.deletion_timestamp]
        self._by_name = {(p.metadata.namespace, p.metadata.name): p for p, _ in self._pending}
        events = sorted(
            self._causes.objects(warnings.Event), key=lambda each: each.last_at or reading.now
        )
        self._events = grouped(events, lambda each: each.involved_object.uid)

    def waiters(self) -> dict[Workload, Waiter]:
        everyone = (*self._queued(), *self._not_created(), *self._refused(), *self._with_pods())
        pending = Counter(_workload_of(pod) for pod, _ in self._pending)
        found = {}
        for workload, own in grouped(everyone, lambda each: each.workload).items():
            first = min(own, key=lambda each: PRECEDENCE.index(each.stage))
            uncreated = first.pods if first.stage == Stage.QUOTA else 0
            count = None if uncreated is None else pending[workload] + uncreated
            found[workload] = first._replace(
                since=min(filter(None, (each.since for each in own)), default=None),
                pods=max(count or 0, first.pods or 0) or None,
                wants_devices=any(each.wants_devices for each in own),
            )
        return found

    def _with_pods(self) -> Iterator[Waiter]:
        """One for each workload: its first pod at the earliest stage, with devices if any has."""
        for workload, own in grouped(self._pending, lambda pair: _workload_of(pair[0])).items():
            pod, _ = min(own, key=lambda pair: (PRECEDENCE.index(_stage_of(pair[0])), not pair[1]))
            stage, scheduled = _stage_of(pod), condition_of(pod.status.conditions, "PodScheduled")
            message, explain = scheduled.message, partial(pods.gated, pod)
            shape = self._causes.key(pod.spec.scheduling_gates)
            if stage == Stage.SCHEDULER:
                shape, explain = self._causes.placement(pod)
            elif stage == Stage.STARTING:
                said = pods.complaint(pod, self._events.get(pod.metadata.uid, ()))
                message, explain = said.message, partial(self._causes.starting, pod, said)
                shape = self._causes.key(pod.metadata.uid, said.reason)
            since, devices = own[0][0].metadata.creation_timestamp, any(w for _, w in own)
            yield Waiter(
                workload,
                stage,
                since,
                len(own),
                pod.metadata.name,
                devices,
                message,
                shape,
                explain,
                scheduled.reason == "Unschedulable",
            )

    def _refused(self) -> Iterator[Waiter]:
        """Controllers whose pods a kubelet keeps refusing. Each pod waits for only a moment."""
        standing = models.Finding.objects.filter(cluster=self._id, origin=REFUSALS, closed_at=None)
        for finding in standing.order_by("-opened_at"):
            evidence = finding.evidence
            if (
                evidence["reason"] not in (TOPOLOGY_ERROR, SMT_ERROR)
                or evidence["owner_kind"] == "Pod"
            ):
                continue
            key = stable_id(self._name, Kind.PODS, evidence["latest_uid"])
            row = self._pods.filter(pk=key).first() if evidence["per_minute"] else None
            if row and (row.owner_kind != "Job" or self._missing(_workload_of(row.parsed)) != 0):
                yield Waiter(
                    _workload_of(row.parsed),
                    Stage.NUMA,
                    finding.opened_at,
                    None,
                    row.name,
                    row.wants_devices,
                    row.parsed.status.message,
                    *self._causes.placement(row.parsed, finding.node),
                )

    def _missing(self, workload: Workload) -> int | None:
        try:
            controller = self._read_controller(*workload)
        except Unavailable:
            return None
        return max(controller.missing, 0) if controller else 0

    def _queued(self) -> Iterator[Waiter]:
        for workload in self._causes.objects(kueue.Workload):
            namespace, requests = workload.metadata.namespace, queues.requests_of(workload)
            owners = [(namespace, *workload.owner)]
            if workload.owner[0] == "Pod":
                names = ((namespace, each.name) for each in workload.metadata.owner_references)
                owners = [_workload_of(self._by_name[n]) for n in names if n in self._by_name]
            sets, word = workload.spec.pod_sets, queues.word_of(workload)
            devices = any(map(is_extended, requests)) or any(
                "resourceClaims" in each.template.spec for each in sets
            )
            said = [(each.type, each.status, each.reason) for each in workload.status.conditions]
            shape = self._causes.key(
                namespace,
                workload.spec.queue_name,
                workload.spec.active,
                requests,
                said,
                [each.min_count for each in sets],
                workload.status.admission_checks,
                [resource in word.message for resource in requests],
            )
            count = 1 if workload.owner[0] == "Pod" else sum(each.count for each in sets)
            for owner in dict.fromkeys(owners):
                yield Waiter(
                    owner,
                    Stage.QUEUE,
                    queues.queued_since(workload),
                    count,
                    "",
                    devices,
                    word.message,
                    shape,
                    partial(queues.diagnose, workload, self._causes.queues),
                )

    def _not_created(self) -> Iterator[Waiter]:
        refusals = {
            (e.metadata.namespace, e.involved_object.kind, e.involved_object.name): (
                e.first_timestamp or e.last_at,
                e.last_at or self._reading.now,
                e.message,
            )
            for own in self._events.values()
            for e in own
            if e.over_quota
        }
        for row in models.Denial.objects.filter(cluster=self._id):
            key = row.namespace, row.owner_kind, row.owner_name
            refusals[key] = row.last_at, row.last_at, row.message
        newest_first = sorted(refusals.items(), key=lambda pair: pair[1][1], reverse=True)
        for rank, (refused, (since, last_at, message)) in enumerate(newest_first):
            controller = self._held_back(refused, last_at, ask=rank < MAX_CONTROLLERS)
            if controller is None:
                continue
            spec, missing = controller.pod and controller.pod.spec, controller.missing or None
            devices = "/" in message
            if spec:
                devices = bool(spec.resource_claims) or any(map(is_extended, spec.requests()))
            yield Waiter(
                (refused[0], *controller.owner),
                Stage.QUOTA,
                since,
                missing,
                "",
                devices,
                message,
                self._causes.key(refused, missing),
                partial(self._causes.over_quota, controller),
            )

    def _held_back(
        self, refused: Workload, last_at: datetime, *, ask: bool
    ) -> creation.Controller | None:
        """None if it lacks no pod any more. Its `missing` is 0 if that cannot be told."""
        namespace, kind, name = refused
        if kind == "Pod":  # Its claim was refused, or the removal of its gate.
            pod = self._by_name.get((namespace, name))
            claimless = pod and len(pod.claim_names) < len(pod.spec.resource_claims)
            stuck = pod and (pod.spec.scheduling_gates or claimless)
            return creation.Controller(pod.owner, 0, None) if pod and stuck else None
        try:
            if ask:
                controller = self._read_controller(*refused)
                return controller if controller and controller.missing > 0 else None
        except Unavailable:
            pass
        # A ReplicaSet of a Deployment is named after it, with a hash.
        owner = ("Deployment", name.rpartition("-")[0]) if kind == "ReplicaSet" else (kind, name)
        own = self._pods.filter(namespace=namespace, owner_kind=owner[0], owner_name=owner[1])
        owner = owner if kind != "ReplicaSet" or own.exists() else (kind, name)
        since_then = own.filter(created_at__gt=last_at + timedelta(seconds=1)).exists()
        lapsed = since_then or self._reading.now - last_at > DENIALS_LAPSE
        if lapsed:
            return None
        # Such a controller's pods are alike, so its newest stands in for its template.
        newest = own.order_by("-created_at").first() if kind in creation.KINDS else None
        return creation.Controller(owner, 0, newest.parsed if newest else None)


def _workload_of(pod: Pod) -> Workload:
    return pod.metadata.namespace, *pod.owner


def _stage_of(pod: Pod) -> Stage:
    if pod.spec.node_name:
        return Stage.STARTING
    return Stage.GATE if pod.spec.scheduling_gates else Stage.SCHEDULER
