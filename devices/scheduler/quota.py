"""Whether new pods stay within their namespace's ResourceQuotas."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from devices.inventory import dra
from devices.inventory.objects import Pod
from devices.inventory.quantity import amount
from devices.inventory.scheduling import ResourceQuota, Scope
from devices.scheduler.cluster import Cluster
from devices.scheduler.reasons import CREATION, Reason, unread
from devices.scheduler.terms import affinity_of, group_of
from devices.text.wording import size

# With a quota on one of these, every container must state it.
_MANDATORY = {
    f"{prefix}{name}": (prefix == "limits.", name)
    for prefix in ("", "requests.", "limits.")
    for name in ("cpu", "memory")
}


class Shortfall(NamedTuple):
    owner: str  # whose limit it is
    key: str
    limit: int
    used: int
    each: int  # what one pod needs


def room(cluster: Cluster, pod: Pod) -> int | None:
    """How many such pods the quotas allow; None if none limits them, or they cannot be read."""
    each = _usage(cluster, pod)
    rooms = [
        0 if _unstated(pod, key) else max(left, 0) // each[key]
        for quota in _covering(cluster, pod)
        for key, left in _left(quota)
        if each[key] or _unstated(pod, key)
    ]
    return min(rooms, default=None)


def check(cluster: Cluster, pods: Sequence[tuple[Pod, int]]) -> Reason | None:
    """Why so many of each cannot all be created."""
    if cluster.objects(ResourceQuota) is None:
        return unread(CREATION, "resourcequotas")
    wanted: dict[tuple[str, str], Counter[str]] = {}
    for pod, count in pods:
        usage = Counter({key: each * count for key, each in _usage(cluster, pod).items()})
        for quota in _covering(cluster, pod) if count else ():
            name = quota.metadata.name
            total = wanted.setdefault((pod.metadata.namespace, name), Counter())
            total.update(usage)
            for key, left in _left(quota):
                if unstated := _unstated(pod, key):
                    text = f"ResourceQuota {name} makes every container state {key}"
                elif usage[key] and total[key] > left:
                    has, needs = shown(key, max(left, 0)), shown(key, total[key])
                    text = f"ResourceQuota {name} has {has} of {key} left, and this needs {needs}"
                else:
                    continue
                if not cluster.may_quote(pod.metadata.namespace):
                    text = "a ResourceQuota of a namespace that you cannot see does not allow it"
                return Reason(CREATION, text, lasting=unstated)
    return None


def shortfalls(cluster: Cluster, pod: Pod) -> list[Shortfall]:
    """The limits that one more such pod would exceed."""
    each = _usage(cluster, pod)
    found = []
    for quota in _covering(cluster, pod):
        owner = f"ResourceQuota {quota.metadata.name}"
        for key, left in _left(quota):
            if each[key] > max(left, 0):
                hard = amount(_resource(key), str(quota.spec.hard[key]))
                found.append(Shortfall(owner, key, hard, hard - left, each[key]))
    return found


def _covering(cluster: Cluster, pod: Pod) -> Iterable[ResourceQuota]:
    spec = pod.spec
    sized = any({"cpu", "memory"} & c.requests.keys() for c, _ in spec.admission_order())
    terms = (*affinity_of(pod), *group_of(pod).anti_affinity)
    own = {pod.metadata.namespace}
    scopes = {
        "NotBestEffort" if sized or spec.pod_level else "BestEffort": "true",
        "NotTerminating" if spec.active_deadline_seconds is None else "Terminating": "true",
    }
    if spec.priority_class_name:
        scopes["PriorityClass"] = spec.priority_class_name
    if any(term.namespaces != own or term.namespace_selector is not None for term in terms):
        scopes["CrossNamespacePodAffinity"] = "true"
    for quota in cluster.within(ResourceQuota, pod.metadata.namespace) or ():
        wanted = (*map(Scope, quota.spec.scopes), *quota.spec.scope_selector.match_expressions)
        if all(each.holds(scopes) for each in wanted):
            yield quota


def _left(quota: ResourceQuota) -> Iterator[tuple[str, int]]:
    for key, hard in quota.spec.hard.items():
        resource, used = _resource(key), quota.status.used.get(key, 0)
        yield key, amount(resource, str(hard)) - amount(resource, str(used))


def _usage(cluster: Cluster, pod: Pod) -> Counter[str]:
    spec = pod.spec
    usage = Counter({"pods": 1, "count/pods": 1})
    limits = spec.effective(lambda container: container.limits)
    usage.update({f"limits.{name}": n for name, n in limits.items()})
    usage.update(
        {f"limits.{name}": amount(name, n) for name, n in spec.overhead.items() if name in limits}
    )
    for name, count in spec.requests().items():
        usage.update({f"requests.{name}": count} | ({} if "/" in name else {name: count}))
    for entry in spec.resource_claims:
        key = pod.metadata.namespace, entry.resource_claim_template_name or ""
        if template := (cluster.objects(dra.ResourceClaimTemplate) or {}).get(key):
            claim = dra.ResourceClaim(template.metadata, template.spec.spec)
            usage[f"count/resourceclaims.{dra.GROUP}"] += 1
            usage.update({of + dra.QUOTA_SUFFIX: n for of, n in claim.amounts().items()})
    return usage


def _unstated(pod: Pod, key: str) -> bool:
    if key not in _MANDATORY or pod.spec.pod_level:
        return False
    is_limit, name = _MANDATORY[key]
    return any(
        name not in (c.limits if is_limit else c.requests) for c, _ in pod.spec.admission_order()
    )


def _resource(key: str) -> str:
    return key.removeprefix("requests.").removeprefix("limits.")


def shown(key: str, count: int) -> str:
    return size(_resource(key), count / 1000 if _resource(key) == "cpu" else count)
