"""Workloads whose pods a ResourceQuota, or a team's limit, keeps from being created."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial

from devices.errors import Unavailable
from devices.inventory import warnings
from devices.inventory.objects import Pod
from devices.waiting.rules.causes import Causes
from devices.waiting.rules.creation import KINDS, Controller
from devices.waiting.rules.diagnosis import Stage
from devices.waiting.rules.facts import Denial, Facts
from devices.waiting.rules.waiters import ReadController, Waiter, wants_devices

MAX_CONTROLLERS = 200  # that are asked after; further ones go by their last refusal alone


class Uncreated:
    """A refusal outlasts its cause, so each is checked against what has happened since."""

    def __init__(self, facts: Facts, causes: Causes, read: ReadController) -> None:
        self._facts, self._causes, self._read, self._now = facts, causes, read, facts.now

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
                    explain=partial(self._causes.over_quota, controller, by_team=refusal.by_team),
                )

    def _refusals(self, events: Iterable[warnings.Event]) -> list[Denial]:
        """The last of each controller, newest first."""
        last = {}
        for event in (each for each in events if each.over_quota):
            about, at = event.involved_object, event.last_at or self._now
            refused = event.metadata.namespace, about.kind, about.name
            last[refused] = Denial(refused, event.first_timestamp or at, at, event.message)
        last |= {denial.refused: denial for denial in self._facts.denials()}
        return sorted(last.values(), key=lambda each: each.last_at, reverse=True)

    def _lacking(self, refusal: Denial, *, ask: bool) -> Controller | None:
        """None if it lacks no pod any more."""
        if ask:
            with suppress(Unavailable):
                controller = self._read(*refusal.refused)
                return controller if controller and controller.missing > 0 else None
        return self._inferred(refusal)

    def _inferred(self, refusal: Denial) -> Controller | None:
        """From its pods, which do not tell how many are missing."""
        if self._now - refusal.last_at > warnings.DENIALS_LAPSE:
            return None
        namespace, kind, name = refusal.refused
        owners = [refusal.refused]
        if kind == "ReplicaSet":  # That of a Deployment is named after it, with a hash.
            owners.append((namespace, "Deployment", name.rpartition("-")[0]))
        newest = self._facts.newest_pod(owners)
        if newest is None:
            return Controller((kind, name))
        created_at = newest.metadata.creation_timestamp
        if created_at and created_at > refusal.last_at + timedelta(seconds=1):
            return None
        # Such a controller's pods are alike, so its newest stands in for its template.
        return Controller(newest.owner, pod=newest if kind in KINDS else None)


def _stuck(pod: Pod | None, refusal: Denial) -> Controller | None:
    """For a pod whose claim was refused, or the removal of its gate."""
    if pod is None or (pod.metadata.creation_timestamp or refusal.last_at) > refusal.last_at:
        return None  # It is gone, though another may have its name.
    lacks_claim = len(pod.claim_names) < len(pod.spec.resource_claims)
    return Controller(pod.owner) if lacks_claim or pod.spec.scheduling_gates else None


def _wants_devices(controller: Controller, refusal: Denial) -> bool:
    if controller.pod is None:
        return "/" in refusal.message  # It quotes the resource.
    return wants_devices(controller.pod)
