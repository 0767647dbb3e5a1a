"""A manifest's pods, as candidates for one cluster's nodes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from devices.errors import Invalid
from devices.inventory.dra import ResourceClaimTemplate
from devices.inventory.objects import Pod
from devices.inventory.selectors import parse_selector
from devices.manifests.workloads import Manifest, objects_in, read_manifests
from devices.scheduler import quota, reasons
from devices.scheduler.candidate import Candidate
from devices.scheduler.cluster import Cluster, volume_claims_of
from devices.scheduler.creation import created
from devices.scheduler.files import companions
from devices.scheduler.fleet import Fleet
from devices.scheduler.packing import Role
from devices.scheduler.reasons import Reason, doubt
from devices.simulations.rules.results import RoleCount
from devices.text.wording import few, listing


@dataclass(frozen=True)
class Job:
    """All that is asked about together."""

    manifests: Sequence[Manifest]
    objects: Sequence[Any] = ()  # claims, templates and the like that come with them
    within: str = ""  # a node label, in one of whose values all the pods must be
    waiting: bool = False  # its pods exist, and so count against their quota already

    @property
    def title(self) -> str:
        return few(dict.fromkeys(each.title for each in self.manifests), 3)

    @property
    def pods(self) -> int:
        return sum(each.replicas for each in self.manifests)

    @property
    def topology_key(self) -> str:
        return self.within or next((each.within for each in self.manifests if each.within), "")

    @property
    def left_to_kueue(self) -> tuple[str, ...]:
        """What a result does not model, if Kueue has yet to admit the job."""
        queued = any(each.queued for each in self.manifests)
        return ("Kueue's quota, and the nodes of the flavor that it chooses",) if queued else ()

    def role_counts(self) -> tuple[RoleCount, ...]:
        """A role's name has its workload's before it, if another role has the same."""
        times = Counter(each.role_name for each in self.manifests)
        return tuple(
            RoleCount(
                f"{each.title}/{each.role}".rstrip("/")
                if times[each.role_name] > 1
                else each.role_name,
                each.replicas,
            )
            for each in self.manifests
        )


def job_in(source: Any, workload: str = "", within: str = "") -> Job:
    """All of a manifest, or one of its workloads. Raises Invalid."""
    objects = objects_in(source)
    manifests = read_manifests([raw | {"kind": kind} for kind, raw in objects], workload)
    return Job(manifests, companions(objects), label_key(within))


def label_key(text: str) -> str:
    """One node label's key, or nothing. Raises Invalid."""
    with suppress(ValueError):
        if [each.operator for each in parse_selector(text)] in ([], ["Exists"]):
            return text.strip()
    raise Invalid("Give a node label's key, such as topology.kubernetes.io/zone.")


class Trial:
    """A job on one cluster. Raises Invalid if a pod's rules cannot be read."""

    def __init__(self, job: Job, cluster: Cluster) -> None:
        self.cluster = replace(cluster, added=job.objects)
        self.fleet, self._job = Fleet(self.cluster), job
        try:
            made = [self._created(each) for each in job.manifests]
            pods = [
                (pod, each.replicas) for (pod, _), each in zip(made, job.manifests, strict=True)
            ]
            self.over_quota = None if job.waiting else quota.check(self.cluster, pods)
            self.quota_room = None if job.waiting else quota.room(self.cluster, pods[0][0])
            doubts = []
            if self.over_quota and not self.over_quota.sure:
                # Filed under the kubelet's check, so that the scheduler's own answer stands.
                doubts.append(doubt(reasons.KUBELET, self.over_quota.text))
            self.roles = [
                Role(Candidate(self.fleet, pod, [*problems, *doubts]), count)
                for (pod, problems), (_, count) in zip(made, pods, strict=True)
            ]
        except ValueError as error:
            raise Invalid(f"{job.title} cannot be judged: {error}.") from None

    def domains(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The nodes by their value of the job's topology key; all together if it has none."""
        key, found = self._job.topology_key, dict[str, list[str]]()
        for name in names:
            value = self.fleet.nodes[name].node.metadata.labels.get(key) if key else ""
            if value is not None:
                found.setdefault(value, []).append(name)
        return dict(sorted(found.items()))

    def _uses_stored_claims(self, pod: Pod) -> bool:
        """A template that comes with the manifest replaces its namesake; a claim does not."""
        own = {o.metadata.name for o in self._job.objects if isinstance(o, ResourceClaimTemplate)}
        claims = (each.resource_claim_template_name for each in pod.spec.resource_claims)
        return bool(volume_claims_of(pod)) or not own.issuperset(claims)

    def _created(self, manifest: Manifest) -> tuple[Pod, list[Reason]]:
        pod, problems = (
            (manifest.pod, []) if manifest.created else created(self.cluster, manifest.pod)
        )
        if not self.cluster.may_quote(pod.metadata.namespace) and self._uses_stored_claims(pod):
            pod = structs.replace(
                pod, spec=structs.replace(pod.spec, resource_claims=(), volumes=())
            )
            problems.append(doubt(reasons.DRA, "its claims are in a namespace that you cannot see"))
        if manifest.unmodelled:
            text = f"Slotboard does not model {listing(manifest.unmodelled, 'or')}"
            problems.append(doubt(reasons.KUBELET, text))
        return pod, problems
