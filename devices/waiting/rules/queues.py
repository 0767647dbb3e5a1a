"""Why Kueue has not admitted a Workload. Kueue decides; this only reads what it has written."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from devices.inventory import kueue
from devices.inventory.base import Value
from devices.inventory.objects import Condition, condition_of
from devices.inventory.quantity import amount, is_extended
from devices.manifests.workloads import queued_manifests
from devices.scheduler.quota import shown
from devices.text.wording import listing, several
from devices.topology.verdict import NEVER, NOT_NOW, cannot_judge
from devices.waiting.rules.diagnosis import UNKNOWN, Diagnosis, Queue, QueueQuota, Stage


class Queues(NamedTuple):
    """None is what cannot be read."""

    local: Mapping[tuple[str, str], kueue.LocalQueue] | None
    cluster: Mapping[str, kueue.ClusterQueue] | None
    flavors: Mapping[str, kueue.ResourceFlavor]


class Ask(Value, frozen=True, kw_only=True):
    """All that a diagnosis reads of a Workload, so Workloads with equal asks can share one."""

    namespace: str
    queue: str
    active: bool
    reason: str  # Kueue's
    reserved: bool
    awaited_checks: tuple[str, ...]
    requests: dict[str, int]  # of all its pods together
    unreadable: str  # why its requests are not known
    named: tuple[str, ...]  # the resources that Kueue's message speaks of
    several_sets: bool
    shrinkable: bool  # with minCount, Kueue may admit fewer pods than were asked for


class _Limit(NamedTuple):
    flavor: str
    nominal: int
    borrowing_limit: int | None
    used: int | None
    borrowed: int | None


def word_of(workload: kueue.Workload) -> Condition:
    """Kueue's own reason and message. A Workload that it has not yet tried has none."""
    conditions = workload.status.conditions
    if workload.has("QuotaReserved"):
        checks = workload.status.admission_checks
        said = " ".join(each.message for each in checks if each.state != "Ready")
        admitted = condition_of(conditions, "Admitted")
        return replace(admitted, message=said.strip() or admitted.message)
    return condition_of(conditions, "QuotaReserved")


def queued_since(workload: kueue.Workload) -> datetime | None:
    evicted = condition_of(workload.status.conditions, "Evicted")
    return evicted.last_transition_time or workload.metadata.creation_timestamp


def ask_of(workload: kueue.Workload) -> Ask:
    try:
        requests, unreadable = dict(_requests_of(workload)), ""
    except ValueError as error:
        requests, unreadable = {}, str(error)
    word, checks = word_of(workload), workload.status.admission_checks
    words = re.findall(r"[\w./-]*\w", word.message)
    return Ask(
        namespace=workload.metadata.namespace,
        queue=workload.spec.queue_name,
        active=workload.spec.active,
        reason=word.reason,
        reserved=workload.has("QuotaReserved"),
        awaited_checks=tuple(each.name for each in checks if each.state != "Ready"),
        requests=requests,
        unreadable=unreadable,
        named=tuple(resource for resource in requests if resource in words),
        several_sets=len(workload.spec.pod_sets) > 1,
        shrinkable=any(each.min_count for each in workload.spec.pod_sets),
    )


def wants_devices(workload: kueue.Workload, ask: Ask) -> bool:
    claims = any("resourceClaims" in each.template.spec for each in workload.spec.pod_sets)
    return claims or any(map(is_extended, ask.requests))


def _requests_of(workload: kueue.Workload) -> Counter[str]:
    total = Counter[str]()
    for pod_set in workload.status.resource_requests:
        total.update({name: _amount(name, n) for name, n in pod_set.resources.items()})
    for each in () if total else queued_manifests(workload):
        total.update({name: n * each.replicas for name, n in each.pod.spec.requests().items()})
    return +total


def diagnose(ask: Ask, queues: Queues) -> Diagnosis:
    local = (queues.local or {}).get((ask.namespace, ask.queue))
    whole = (queues.cluster or {}).get(local.spec.cluster_queue) if local else None
    queue = Queue(ask.queue, ask.reason)
    if not ask.active:
        step = "Set its Workload's spec.active to true."
        found = _found("deactivated", "Its Kueue Workload is deactivated.", NEVER, step)
    elif local is None or whole is None:
        found = _without_queue(ask, queues, local)
    else:
        try:
            limits = {resource: list(_limits(whole, resource)) for resource in ask.requests}
        except ValueError as error:
            why = f"in ClusterQueue {whole.metadata.name}, {error}"
            found = _found(UNKNOWN, cannot_judge(why), UNKNOWN)
        else:
            found = _stopped(local, whole) or _in_queue(ask, whole, limits)
            queue = _described(ask, whole, limits, queues)
    return replace(found, queue=queue)


def _found(cause: str, summary: str, outlook: str = NOT_NOW, step: str = "") -> Diagnosis:
    return Diagnosis(Stage.QUEUE, cause, summary, outlook, step)


def _without_queue(ask: Ask, queues: Queues, local: kueue.LocalQueue | None) -> Diagnosis:
    name = ask.queue
    if queues.local is None or queues.cluster is None:
        return _found(UNKNOWN, f"It is queued in {name}, which Slotboard cannot read.", UNKNOWN)
    if local is None:
        there = sorted(each for space, each in queues.local if space == ask.namespace)
        step = f"Use {listing(there, 'or', most=5)}, or create it." if there else "Create it."
        return _found("no_queue", f"Its LocalQueue {name} does not exist.", NEVER, step)
    target = local.spec.cluster_queue
    text = f"Its LocalQueue {name} points to ClusterQueue {target}, which does not exist."
    return _found("no_queue", text, NEVER, "Create it.")


def _stopped(local: kueue.LocalQueue, whole: kueue.ClusterQueue) -> Diagnosis | None:
    title = f"ClusterQueue {whole.metadata.name}"
    for which, spec in (f"LocalQueue {local.metadata.name}", local.spec), (title, whole.spec):
        if spec.stop_policy != "None":  # Like a gate, a hold is meant to be lifted.
            step = "An administrator can set its stopPolicy to None."
            return _found("queue_stopped", f"Its {which} is stopped.", UNKNOWN, step)
    if (active := condition_of(whole.status.conditions, "Active")).status == "False":
        return _found("queue_stopped", f"Its {title} is not active: {active.message}", NEVER)
    return None


def _in_queue(ask: Ask, whole: kueue.ClusterQueue, limits: dict[str, list[_Limit]]) -> Diagnosis:
    title, pending = f"ClusterQueue {whole.metadata.name}", whole.status.pending_workloads
    if ask.reserved:
        checks = ask.awaited_checks
        awaited = f"the admission check {listing(checks)}" if checks else "Kueue to admit it"
        return _found("admission_check", f"It has quota in {title}, and waits for {awaited}.")
    if ask.unreadable:
        return _found(UNKNOWN, cannot_judge(f"in its Workload, {ask.unreadable}"), UNKNOWN)
    devices_first = sorted(ask.requests.items(), key=lambda pair: not is_extended(pair[0]))
    for resource, wanted in devices_first:
        ceilings = [_ceiling(each, bool(whole.spec.any_cohort)) for each in limits[resource]]
        # Each of its pod sets may take another flavor.
        most = sum(ceilings) if ask.several_sets else max(ceilings, default=0)
        # Kueue can be set to ignore a resource, so one without quota counts only on its word.
        if wanted > most and not ask.shrinkable and (ceilings or resource in ask.named):
            text = (
                f"It needs {shown(resource, wanted)} {resource}, but {title} can never give more "
                f"than {shown(resource, int(most))}."
            )
            return _found("over_queue_quota", text, NEVER, "Ask for less, or use another queue.")
    for resource, wanted in devices_first:
        own = limits[resource]
        if own and all(each.used is not None and each.used + wanted > each.nominal for each in own):
            step = f"Wait for other workloads to end, or have the quota of {title} raised."
            return _found("queue_full", _full(title, resource, wanted, own, pending), step=step)
    outlook = NEVER if ask.reason == "ExceedsMaxQuota" else NOT_NOW
    waiting = f", with {several(pending, 'workload')} pending" if pending else ""
    return _found("queued", f"It is queued in {title}{waiting}.", outlook)


def _described(
    ask: Ask, whole: kueue.ClusterQueue, limits: dict[str, list[_Limit]], queues: Queues
) -> Queue:
    return Queue(
        local_queue=ask.queue,
        reason=ask.reason,
        cluster_queue=whole.metadata.name,
        cohort=whole.spec.any_cohort or None,
        pending_workloads=whole.status.pending_workloads,
        quotas=tuple(
            _quota(queues, resource, ask.requests[resource], each)
            for resource in sorted(limits)
            for each in limits[resource]
        ),
    )


def _amount(resource: str, quantity: Any) -> int:
    return amount(resource, str(quantity))


def _limits(queue: kueue.ClusterQueue, resource: str) -> Iterator[_Limit]:
    reserved = queue.status.flavors_reservation
    usages = {f.name: r for f in reserved or () for r in f.resources if r.name == resource}
    for flavor in (each for group in queue.spec.resource_groups for each in group.flavors):
        for quota in (each for each in flavor.resources if each.name == resource):
            usage, limit = usages.get(flavor.name), quota.borrowing_limit
            yield _Limit(
                flavor.name,
                _amount(resource, quota.nominal_quota),
                None if limit is None else _amount(resource, limit),
                _amount(resource, usage.total) if usage else None,
                _amount(resource, usage.borrowed) if usage else None,
            )


def _ceiling(limit: _Limit, in_cohort: bool) -> float:
    if not in_cohort:
        return limit.nominal
    return float("inf") if limit.borrowing_limit is None else limit.nominal + limit.borrowing_limit


def _quota(queues: Queues, resource: str, wanted: int, limit: _Limit) -> QueueQuota:
    def text(count: int | None) -> str | None:
        return None if count is None else shown(resource, count)

    flavor = queues.flavors.get(limit.flavor)
    return QueueQuota(
        flavor=limit.flavor,
        node_labels=flavor.spec.node_labels if flavor else {},
        resource=resource,
        requested=shown(resource, wanted),
        used=text(limit.used),
        nominal=shown(resource, limit.nominal),
        borrowed=text(limit.borrowed),
        borrowing_limit=text(limit.borrowing_limit),
    )


def _full(title: str, resource: str, wanted: int, own: list[_Limit], pending: int | None) -> str:
    used, nominal = sum(each.used or 0 for each in own), sum(each.nominal for each in own)
    borrowed = sum(each.borrowed or 0 for each in own)
    return (
        f"It needs {shown(resource, wanted)} {resource}, and {title} is using "
        f"{shown(resource, used)} of its {shown(resource, nominal)}"
        + (f" ({shown(resource, borrowed)} borrowed)" if borrowed else "")
        + (f", with {several(pending, 'workload')} pending." if pending else ".")
    )
