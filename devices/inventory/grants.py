"""Who holds what on a node: its report, joined with its pods."""

from collections.abc import Iterable

from devices.inventory.base import Value
from devices.inventory.objects import Pod
from devices.inventory.report import Grant, Report


class PodGrants(Value, frozen=True):
    namespace: str
    name: str
    pod: Pod | None  # None if the kubelet lists a pod that the API server does not
    grants: tuple[Grant, ...]

    @property
    def exited(self) -> set[str]:
        """Its init containers other than sidecars. The kubelet keeps their grants for the pod."""
        order = self.pod.spec.admission_order() if self.pod else ()
        return {container.name for container, exits in order if exits}


class Occupancy(Value, frozen=True):
    admitted: tuple[PodGrants, ...]
    unreported: tuple[Pod, ...]  # bound to the node, but not in its report yet


def occupancy(report: Report, pods: Iterable[Pod]) -> Occupancy:
    """Join a report with the pods bound to its node, finished ones included.

    Neither of the kubelet's accounts is enough. The listing leaves out init containers and cannot
    tell a pod from its successor of the same name; the checkpoints have both, but keep pods that
    have ended.
    """
    listed = {(entry.namespace, entry.name): entry.grants for entry in report.listed}
    admitted, unreported = [], []
    for pod in pods:
        key = pod.metadata.namespace, pod.metadata.name
        listing = listed.pop(key, None)
        if pod.finished:  # Kubelets before 1.34 go on listing these.
            continue
        recorded = report.checkpointed.get(pod.kubelet_uid)
        if recorded is None and listing and _recorded_grants(report, listing):
            # The checkpoints give these to another uid: the listing is of a predecessor.
            admitted.append(PodGrants(*key, None, listing))
            unreported.append(pod)
        elif recorded is None and listing is None:
            unreported.append(pod)
        else:
            admitted.append(PodGrants(*key, pod, _merge(recorded or (), listing or ())))
    for key, listing in listed.items():
        admitted.append(PodGrants(*key, None, _merge(_recorded_grants(report, listing), listing)))
    return Occupancy(tuple(admitted), tuple(unreported))


def _recorded_grants(report: Report, listing: tuple[Grant, ...]) -> tuple[Grant, ...]:
    """The checkpoint entry that holds the listing's CPUs and devices, whatever its uid."""
    wanted = _exclusive(listing)
    if not wanted:
        return ()
    return next((g for g in report.checkpointed.values() if wanted <= _exclusive(g)), ())


def _exclusive(grants: tuple[Grant, ...]) -> set[tuple[str, str, object]]:
    return {
        (grant.container, resource, unit)
        for grant in grants
        for resource, units in (("cpu", grant.cpu_ids), *grant.devices.items())
        for unit in units
    }


def _merge(recorded: tuple[Grant, ...], listing: tuple[Grant, ...]) -> tuple[Grant, ...]:
    """The checkpoints' account, completed from the listing where one could not be read."""
    merged = {grant.container: grant for grant in recorded}
    for grant in listing:
        known = merged.get(grant.container, grant)
        merged[grant.container] = Grant(
            grant.container,
            known.cpu_ids or grant.cpu_ids,
            grant.devices | known.devices,
            known.memory or grant.memory,
        )
    return tuple(merged.values())
