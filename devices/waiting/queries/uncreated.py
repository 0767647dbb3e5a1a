"""Workloads whose pods a ResourceQuota, or a team's limit, keeps from being created."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from devices import models
from devices.errors import Unavailable
from devices.inventory import warnings
from devices.inventory.objects import Pod
from devices.inventory.quantity import is_extended
from devices.teams.services.survey import DENIALS_LAPSE
from devices.waiting.queries.causes import Causes
from devices.waiting.queries.waiters import ReadController, Waiter, Workload
from devices.waiting.rules.creation import KINDS, Controller
from devices.waiting.rules.diagnosis import Stage

MAX_CONTROLLERS = 200  # that are asked after; further ones go by their last refusal alone


class _Refusal(NamedTuple):
    refused: Workload  # whoever tried to create something
    since: datetime
    last_at: datetime
    message: str


class Uncreated:
    """A refusal outlasts its cause, so each is checked against what has happened since."""

    def __init__(
        self, cluster_id: int, causes: Causes, read: ReadController, now: datetime
    ) -> None:
        self._id, self._causes, self._read, self._now = cluster_id, causes, read, now

    def waiters(
        self, events: Iterable[warnings.Event], pending: Mapping[tuple[str, str], Pod]
    ) -> Iterator[Waiter]:
        """`events` come oldest first. `pending` is by namespace and name."""
        for rank, refusal in enumerate(self._refusals(events)):
            namespace, kind, name = refusal.refused
            if kind == "Pod":
                controller = _stuck(pending.get((namespace, name)), refusal)
            else:
                controller = self._lacking(refusal, ask=rank < MAX_CONTROLLERS)
            if controller:
                yield Waiter(
                    workload=(namespace, *controller.owner),
                    stage=Stage.QUOTA,
                    since=refusal.since,
                    pods=controller.missing or None,
                    wants_devices=_wants_devices(controller, refusal),
                    message=refusal.message,
                    shape=self._causes.key(refusal.refused, controller.missing),
                    explain=partial(self._causes.over_quota, controller),
                )

    def _refusals(self, events: Iterable[warnings.Event]) -> list[_Refusal]:
        """The last of each controller, newest first."""
        last = {}
        for event in (each for each in events if each.over_quota):
            about, at = event.involved_object, event.last_at or self._now
            refused = event.metadata.namespace, about.kind, about.name
            last[refused] = _Refusal(refused, event.first_timestamp or at, at, event.message)
        for row in models.Denial.objects.filter(cluster=self._id):
            refused = row.namespace, row.owner_kind, row.owner_name
            last[refused] = _Refusal(refused, row.last_at, row.last_at, row.message)
        return sorted(last.values(), key=lambda each: each.last_at, reverse=True)

    def _lacking(self, refusal: _Refusal, *, ask: bool) -> Controller | None:
        """None if it lacks no pod any more."""
        if ask:
            with suppress(Unavailable):
                controller = self._read(*refusal.refused)
                return controller if controller and controller.missing > 0 else None
        return self._inferred(refusal)

    def _inferred(self, refusal: _Refusal) -> Controller | None:
        """From its pods, which do not tell how many are missing."""
        if self._now - refusal.last_at > DENIALS_LAPSE:
            return None
        namespace, kind, name = refusal.refused
        pods = models.Pod.objects.filter(cluster=self._id, namespace=namespace)
        own = pods.filter(owner_kind=kind, owner_name=name)
        if kind == "ReplicaSet":  # That of a Deployment is named after it, with a hash.
            own |= pods.filter(owner_kind="Deployment", owner_name=name.rpartition("-")[0])
        newest = own.order_by("-created_at").first()
        if newest is None:
            return Controller((kind, name))
        if newest.created_at and newest.created_at > refusal.last_at + timedelta(seconds=1):
            return None
        # Such a controller's pods are alike, so its newest stands in for its template.
        return Controller(newest.parsed.owner, pod=newest.parsed if kind in KINDS else None)


def _stuck(pod: Pod | None, refusal: _Refusal) -> Controller | None:
    """For a pod whose claim was refused, or the removal of its gate."""
    if pod is None or (pod.metadata.creation_timestamp or refusal.last_at) > refusal.last_at:
        return None  # It is gone, though another may have its name.
    lacks_claim = len(pod.claim_names) < len(pod.spec.resource_claims)
    return Controller(pod.owner) if lacks_claim or pod.spec.scheduling_gates else None


def _wants_devices(controller: Controller, refusal: _Refusal) -> bool:
    if controller.pod is None:
        return "/" in refusal.message  # It quotes the resource.
    spec = controller.pod.spec
    return bool(spec.resource_claims) or any(map(is_extended, spec.requests()))
