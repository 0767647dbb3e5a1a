"""The outcome of a simulation, as it is stored, returned and drawn."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from devices.inventory.objects import Pod
from devices.inventory.report import Grant
from devices.topology import ADMITTED, REFUSED, UNCERTAIN, UNKNOWN, Admission
from devices.topology.verdict import PodName

FIT, DRAIN, POLICY, DEFRAGMENT = KINDS = ("fit", "drain", "policy", "defragment")
VERDICTS = (ADMITTED, UNCERTAIN, UNKNOWN, REFUSED)


class Placed(Struct, frozen=True):
    """What a pod would be given. Device ids are one of the kubelet's possible draws."""

    numa_nodes: tuple[int, ...]
    cpu_ids: tuple[int, ...]
    devices: dict[str, tuple[str, ...]]


class NodeOutcome(Struct, frozen=True):
    """`check` is where a refused pod stops: at `constraints`, `totals` or `kubelet`."""

    cluster: str
    node: str
    verdict: str
    summary: str
    check: str = ""
    reason: str = ""
    outlook: str = ""
    replicas: int | None = None
    placed: Placed | None = None  # in a defragmentation plan


class PodOutcome(Struct, frozen=True):
    cluster: str
    pod: PodName
    owner: str  # `Deployment/trainer`; empty for a bare pod
    node: str  # where it would run, if anywhere
    verdict: str
    summary: str
    reason: str = ""
    notes: tuple[str, ...] = ()
    placed: Placed | None = None
    source: str = ""  # in a defragmentation plan, the node that it leaves


class Result(Struct, frozen=True):
    summary: str
    counts: dict[str, int]  # by verdict: of nodes in a fit, otherwise of pods
    nodes: tuple[NodeOutcome, ...] = ()
    pods: tuple[PodOutcome, ...] = ()
    replicas: int | None = None  # in a fit, how many the nodes would surely take; None if unknown
    unmodelled: tuple[str, ...] = ()
    quota: dict[str, Any] = {}  # by cluster, the effect on the namespace's team

    def masked(self, sees: Callable[[str, str], bool]) -> "Result":
        """Without what would tell of the pods whose cluster and namespace `sees` denies."""
        pods = (
            each
            if each.pod.name and sees(each.cluster, each.pod.namespace)
            else replace(each, pod=PodName("", ""), owner="", summary="")
            for each in self.pods
        )
        return replace(self, pods=tuple(pods))


def placed(admission: Admission) -> Placed:
    return given(admission.grants, admission.numa_nodes)


def given(grants: tuple[Grant, ...], numa_nodes: tuple[int, ...] = ()) -> Placed:
    devices: dict[str, set[str]] = {}
    for grant in grants:
        for resource, ids in grant.devices.items():
            devices.setdefault(resource, set()).update(ids)
    return Placed(
        numa_nodes,
        tuple(sorted({cpu for grant in grants for cpu in grant.cpu_ids})),
        {resource: tuple(sorted(ids)) for resource, ids in devices.items()},
    )


def outcome_for(cluster: str, pod: Pod, node: str, verdict: str, summary: str) -> PodOutcome:
    kind, name = pod.owner
    owner = "" if kind == "Pod" else f"{kind}/{name}"
    who = PodName(pod.metadata.namespace, pod.metadata.name)
    return PodOutcome(cluster, who, owner, node, verdict, summary)


def tally(verdicts: Iterable[str]) -> dict[str, int]:
    counted = Counter(verdicts)
    return {verdict: counted[verdict] for verdict in VERDICTS}
