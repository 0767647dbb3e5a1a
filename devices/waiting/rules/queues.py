"""Why Kueue has not admitted a Workload. Kueue decides; this only reads what it has written."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from devices.inventory import kueue
from devices.inventory.objects import Condition, condition_of
from devices.inventory.quantity import amount, is_extended
from devices.manifests.workloads import queued_manifests
from devices.scheduler.quota import shown
from devices.text.wording import listing, several
from devices.topology.verdict import NEVER, NOT_NOW
from devices.waiting.rules.diagnosis import UNKNOWN, Diagnosis, Queue, QueueQuota, Stage


class Queues(NamedTuple):
    """None is what cannot be read."""

    local: Mapping[tuple[str, str], kueue.LocalQueue] | None
    cluster: Mapping[str, kueue.ClusterQueue] | None
    flavors: Mapping[str, kueue.ResourceFlavor]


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


def requests_of(workload: kueue.Workload) -> Counter[str]:
    """What all its pods ask for together."""
    total = Counter[str]()
    for pod_set in workload.status.resource_requests:
        total.update({name: _amount(name, n) for name, n in pod_set.resources.items()})
    for each in () if total else queued_manifests(workload):
        total.update({name: n * each.replicas for name, n in each.pod.spec.requests().items()})
    return +total


def diagnose(workload: kueue.Workload, queues: Queues) -> Diagnosis:
    name, namespace = workload.spec.queue_name, workload.metadata.namespace
    queue = Queue(name, word_of(workload).reason)

    def found(cause: str, summary: str, outlook: str = NOT_NOW, step: str = "") -> Diagnosis:
        return Diagnosis(Stage.QUEUE, cause, summary, outlook, step, queue=queue)

    if not workload.spec.active:
        step = "Set its Workload's spec.active to true."
        return found("deactivated", "Its Kueue Workload is deactivated.", NEVER, step)
    if queues.local is None or queues.cluster is None:
        return found(UNKNOWN, f"It is queued in {name}, which Slotboard cannot read.", UNKNOWN)
    if (local := queues.local.get((namespace, name))) is None:
        there = sorted(each for space, each in queues.local if space == namespace)
        step = f"Use {listing(there, 'or', most=5)}, or create it." if there else "Create it."
        return found("no_queue", f"Its LocalQueue {name} does not exist.", NEVER, step)
    title = f"ClusterQueue {local.spec.cluster_queue}"
    if (whole := queues.cluster.get(local.spec.cluster_queue)) is None:
        text = f"Its LocalQueue {name} points to {title}, which does not exist."
        return found("no_queue", text, NEVER, "Create it.")

    requests, cohort = requests_of(workload), whole.spec.cohort_name or whole.spec.cohort
    limits = {resource: list(_limits(whole, resource)) for resource in requests}
    quotas = (_quota(queues, r, requests[r], each) for r in sorted(limits) for each in limits[r])
    pending = whole.status.pending_workloads
    queue = Queue(name, queue.reason, whole.metadata.name, cohort or None, pending, tuple(quotas))
    for which, policy in (f"LocalQueue {name}", local.spec), (title, whole.spec):
        if policy.stop_policy != "None":
            step = "An administrator can set its stopPolicy to None."
            return found("queue_stopped", f"Its {which} is stopped.", NEVER, step)
    if (active := condition_of(whole.status.conditions, "Active")).status == "False":
        return found("queue_stopped", f"Its {title} is not active: {active.message}", NEVER)
    if workload.has("QuotaReserved"):
        checks = [each.name for each in workload.status.admission_checks if each.state != "Ready"]
        awaited = f"the admission check {listing(checks)}" if checks else "Kueue to admit it"
        return found("admission_check", f"It has quota in {title}, and waits for {awaited}.")

    # With minCount, Kueue may admit fewer pods than were asked for.
    partial = any(each.min_count for each in workload.spec.pod_sets)
    for resource in sorted(requests, key=lambda each: not is_extended(each)):
        wanted, own = requests[resource], limits[resource]
        needs = f"It needs {shown(resource, wanted)} {resource}"
        # Each of its pod sets may take another flavor.
        ceilings = [_ceiling(each, bool(cohort)) for each in own]
        most = sum(ceilings) if workload.spec.pod_sets[1:] else max(ceilings, default=0)
        # Kueue can be set to ignore a resource, so one without quota counts only on its word.
        if wanted > most and not partial and (own or resource in word_of(workload).message):
            text = f"{needs}, but {title} can never give more than {shown(resource, int(most))}."
            return found("over_queue_quota", text, NEVER, "Ask for less, or use another queue.")
    for resource in sorted(requests, key=lambda each: not is_extended(each)):
        wanted, own = requests[resource], limits[resource]
        if own and all(each.used is not None and each.used + wanted > each.nominal for each in own):
            return found("queue_full", _full(title, resource, wanted, own, pending))
    outlook = NEVER if queue.reason == "ExceedsMaxQuota" else NOT_NOW
    waiting = f", with {several(pending, 'workload')} pending" if pending else ""
    return found("queued", f"It is queued in {title}{waiting}.", outlook)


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
        limit.flavor,
        flavor.spec.node_labels if flavor else {},
        resource,
        shown(resource, wanted),
        text(limit.used),
        shown(resource, limit.nominal),
        text(limit.borrowed),
        text(limit.borrowing_limit),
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
