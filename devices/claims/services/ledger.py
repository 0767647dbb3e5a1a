"""Every change of a claim's state."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

import msgspec
from django.db.models import F, QuerySet

from devices.chunks import chunks
from devices.core.bulk import upsert
from devices.inventory.demand import amounts_of
from devices.inventory.events import Kind
from devices.inventory.objects import Pod
from devices.models import Claim, ClaimState, Cluster, Node, Termination
from devices.models.observed import stable_id
from devices.models.prepared import Update, prepared, prepared_update

BINDING_DEADLINE = timedelta(seconds=20)  # for sync to see the extender's binding
REPORT_DEADLINE = timedelta(minutes=2)  # for the node to take a pod that is bound
OPEN = (ClaimState.ASSUMED, ClaimState.CONFIRMED)
MAX_STEPS = 20
MAX_DETAIL = 500

_COLUMNS = [field.attname for field in Claim._meta.concrete_fields]
_NEEDS_REBUILD = {"generation": F("generation") + 1, "needs_rebuild": True}


class Ledger:
    """Some of a cluster's claims, by pod uid, within one transaction: load, change, save.

    Writers take turns by the row of the claim's node. The Observer has locked the nodes that it
    rebuilt; anybody else calls `lock` first.
    """

    def __init__(self, cluster: Cluster, now: datetime) -> None:
        self.cluster, self.now = cluster, now
        self.claims: dict[str, Claim] = {}
        self._changed: dict[str, Claim] = {}
        self._nodes_freed: set[str] = set()  # those on which an assumed pod was released

    def lock(self, *nodes: str) -> None:
        """Also tells the extender's caches, and the Observer, that these nodes have changed."""
        Node.objects.filter(cluster=self.cluster, name__in=nodes).update(**_NEEDS_REBUILD)

    def lock_if_unchanged(self, node: str, generation: int, digest: str) -> bool:
        return bool(_swap(self.cluster.pk, node, generation, digest))

    def load(self, uids: Iterable[str]) -> None:
        for keys in chunks(self._key(uid) for uid in uids if uid not in self.claims):
            self.claims |= {claim.uid: claim for claim in _keyed(keys)}

    def load_open(self, nodes: Collection[str]) -> None:
        stored = Claim.objects.filter(cluster=self.cluster, node__in=nodes, state__in=OPEN)
        self.claims = {claim.uid: claim for claim in stored} | self.claims

    def assume(self, pod: Pod, numa_nodes: Iterable[int]) -> Claim:
        """Assume a pod that is about to be bound. Until sync sees that, the claim stands in."""
        claim = self._open(pod, self.now, "The extender is binding it.")
        claim.by_extender, claim.bound_at, claim.numa_nodes = True, None, list(numa_nodes)
        claim.assumed_pod = msgspec.json.encode(pod).decode()
        claim.deadline = self.now + BINDING_DEADLINE
        return claim

    def bound(self, pod: Pod, at: datetime) -> Claim:
        """Note that the cluster shows a pod on a node: the pod itself counts from now on."""
        claim, node = self.claims.get(pod.metadata.uid), pod.spec.node_name
        if claim and claim.open and claim.node == node:
            if claim.bound_at:
                return claim
            self._step(claim, "bound", "The cluster shows the binding.")
        elif claim is None or claim.open or claim.node != node:
            self.release(pod.metadata.uid, Termination.FAILED_TO_BIND, f"It was bound to {node}.")
            claim = self._open(pod, at, "It was bound to the node.")
            claim.by_extender, claim.numa_nodes = False, []
        else:
            ending = Termination(claim.termination_type).label
            claim = self._open(pod, at, f"The pod appeared after its claim had ended as {ending}.")
            claim.revived_at = self.now
        claim.assumed_pod, claim.bound_at, claim.deadline = "", at, self.now + REPORT_DEADLINE
        return claim

    def locate(self, claim: Claim, numa_nodes: list[int]) -> None:
        if claim.numa_nodes != numa_nodes:
            claim.numa_nodes = numa_nodes
            self._changed[claim.uid] = claim

    def confirm(self, claim: Claim, detail: str, at: datetime) -> None:
        if claim.state == ClaimState.ASSUMED:
            claim.state, claim.confirmed_at, claim.deadline = ClaimState.CONFIRMED, at, None
            self._step(claim, claim.state, detail, at)

    def extend(self, claim: Claim) -> None:
        claim.deadline = self.now + BINDING_DEADLINE
        self._changed[claim.uid] = claim

    def release(self, uid: str, termination: Termination, detail: str) -> bool:
        """The one way in which a claim ends. False if it is unknown, or has ended already."""
        if not uid:
            raise ValueError("A claim is released by its pod's uid, which cannot be empty.")
        claim = self.claims.get(uid)
        if claim is None or not claim.open:
            return False
        if claim.assumed_pod:
            self._nodes_freed.add(claim.node)
        claim.state, claim.termination_type = ClaimState.RELEASED, termination
        claim.assumed_pod, claim.deadline, claim.released_at = "", None, self.now
        self._step(claim, claim.state, detail)
        return True

    def save(self) -> set[str]:
        """Returns the topics to publish."""
        if self._nodes_freed:
            self.lock(*self._nodes_freed)
        changed, self._changed, self._nodes_freed = self._changed, {}, set()
        upsert(
            Claim, [{name: vars(claim)[name] for name in _COLUMNS} for claim in changed.values()]
        )
        return {"claims"} if changed else set()

    def _key(self, uid: str) -> str:
        return stable_id(self.cluster.name, Kind.PODS, uid)

    def _open(self, pod: Pod, at: datetime, detail: str) -> Claim:
        of = pod.metadata
        claim = self.claims[of.uid] = self.claims.get(of.uid) or Claim(
            id=self._key(of.uid),
            cluster_id=self.cluster.pk,
            uid=of.uid,
            namespace=of.namespace,
            pod=of.name,
        )
        claim.node, claim.resources = pod.spec.node_name, amounts_of(pod.spec)
        claim.state, claim.termination_type, claim.assumed_at = ClaimState.ASSUMED, "", at
        claim.confirmed_at = claim.released_at = claim.revived_at = None
        self._step(claim, claim.state, detail, at)
        return claim

    def _step(self, claim: Claim, event: str, detail: str, at: datetime | None = None) -> None:
        step = {
            "at": (at or self.now).isoformat(),
            "event": event,
            "node": claim.node,
            "termination_type": claim.termination_type or None,
            "detail": detail[:MAX_DETAIL].replace("\0", ""),
        }
        claim.life = [*claim.life[1 - MAX_STEPS :], step]
        self._changed[claim.uid] = claim


@prepared
def _keyed(keys: list[str]) -> QuerySet[Claim]:
    return Claim.objects.filter(pk__in=keys)


@prepared_update
def _swap(cluster_id: int, node: str, generation: int, digest: str) -> Update:
    as_judged = {"name": node, "generation": generation, "digest": digest}
    return Node.objects.filter(cluster=cluster_id, **as_judged), _NEEDS_REBUILD
