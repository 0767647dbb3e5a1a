"""Claims follow the cluster. A rebuilt node is compared whole, so a missed event heals itself."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from devices import models, topology
from devices.chunks import chunks
from devices.claims.services.ledger import OPEN, Ledger
from devices.core.batch import Batch
from devices.inventory.demand import stopped_by_deletion
from devices.inventory.events import Kind
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Pod
from devices.inventory.rejections import was_rejected
from devices.inventory.report import Grant, Report
from devices.models import Claim, ClaimState, Node, Termination
from devices.models.prepared import prepared
from devices.topology.demand import demand_of

NODE_GONE = "Its node is not in the cluster."
LONG_AGO = timedelta(minutes=1)


def flagged_nodes(batch: Batch) -> list[str]:
    """Take the names of the nodes on which the extender has assumed or released a pod."""
    names = dict(_flagged(batch.cluster.pk))
    for ids in chunks(names):
        Node.objects.filter(pk__in=ids).update(needs_rebuild=False)
        batch.topics |= {"claims", "audit"}
    return list(names.values())


@prepared
def _flagged(cluster_id: int) -> QuerySet[Node, Any]:
    return Node.objects.filter(cluster=cluster_id, needs_rebuild=True).values_list("pk", "name")


def follow(batch: Batch) -> None:
    ledger = Ledger(batch.cluster, batch.now)
    _follow_endings(batch, ledger)
    if batch.nodes:
        _follow_nodes(batch, ledger)
    if Kind.NODES in batch.listed:
        _release_orphans(ledger)
    batch.topics |= ledger.save()


def needs_claim(pod: Pod) -> bool:
    whole = demand_of(pod.spec).whole
    wanted = any(count for _, count in whole.devices)
    return bool(wanted or whole.cpus or pod.spec.resource_claims)


def _follow_endings(batch: Batch, ledger: Ledger) -> None:
    """A pod may have been bound and have ended between two batches. It gets its claim too."""
    pods = [*(pod for pod in batch.pods if pod.finished), *batch.removed_pods]
    ended = {pod.metadata.uid: pod for pod in pods if pod.metadata.uid}
    ledger.load(ended)
    succeeded = _with_successors(batch, (p for p in batch.removed_pods if not p.finished))
    for uid, pod in ended.items():
        claim = ledger.claims.get(uid)
        if pod.spec.node_name and (claim.bound_at is None if claim else needs_claim(pod)):
            ledger.bound(pod, _when(batch, pod.metadata.creation_timestamp, claim))
        ledger.release(uid, *_ending(pod, replaced=uid in succeeded))


def _ending(pod: Pod, *, replaced: bool) -> tuple[Termination, str]:
    status = pod.status
    disruptions = (
        c for c in status.conditions if (c.type, c.status) == ("DisruptionTarget", "True")
    )
    cause, why = next(((c.reason, c.message) for c in disruptions), ("", ""))
    if not pod.spec.node_name:
        return Termination.FAILED_TO_BIND, "The pod was deleted before its binding was seen."
    if was_rejected(pod):
        return Termination.REFUSED_BY_KUBELET, f"{status.reason}: {status.message}"
    if cause == "PreemptionByScheduler" or status.reason == "Preempting":
        return Termination.PREEMPTED, why or status.message
    if cause == "DeletionByPodGC":
        return Termination.NODE_REMOVED, why or NODE_GONE
    if replaced:
        return Termination.REPLACED, "Another pod has taken its name."
    by_itself = pod.finished and not stopped_by_deletion(pod)
    plainly = f"The pod {status.phase.lower() if by_itself else 'was deleted'}."
    return Termination.STOPPED, why or plainly


def _with_successors(batch: Batch, gone: Iterable[Pod]) -> set[str]:
    """The uids of those whose name is in use again, as after a gap in the watch."""
    uids = {
        (pod.metadata.namespace, pod.owner[1], pod.metadata.name): pod.metadata.uid for pod in gone
    }
    found = set()
    for keys in chunks(uids):
        namesakes = models.Pod.objects.filter(
            cluster=batch.cluster,
            namespace__in={key[0] for key in keys},
            owner_name__in={key[1] for key in keys},
            name__in={key[2] for key in keys},
        )
        stored = namesakes.values_list("namespace", "owner_name", "name")
        found |= {uids[key] for key in stored if key in uids}
    return found


def _follow_nodes(batch: Batch, ledger: Ledger) -> None:
    ledger.load_open(list(batch.nodes))
    present = {pod.metadata.uid: pod for pod in _unfinished(batch) if pod.metadata.uid}
    needy = {uid for uid, pod in present.items() if needs_claim(pod)}
    ledger.load(needy)
    for facts in filter(None, batch.nodes.values()):
        _Node(batch, ledger, facts, needy).follow()
    for uid, pod in present.items():
        if not batch.nodes[pod.spec.node_name] and uid not in ledger.claims and uid in needy:
            ledger.bound(pod, batch.now)
    for uid, claim in ledger.claims.items():
        if claim.node not in batch.nodes:
            continue
        if batch.nodes[claim.node] is None:
            if claim.bound_at or claim.node in {n.metadata.name for n in batch.removed[Kind.NODES]}:
                ledger.release(uid, Termination.NODE_REMOVED, NODE_GONE)
        elif claim.bound_at and uid not in present:
            ledger.release(uid, Termination.STOPPED, "The pod ended unseen.")


def _unfinished(batch: Batch) -> Iterator[Pod]:
    """The pods that the cluster shows on the rebuilt nodes."""
    for facts in filter(None, batch.nodes.values()):
        yield from (p for p in facts.pods if not p.finished and p.metadata.uid not in facts.assumed)
    gone = {name for name, facts in batch.nodes.items() if facts is None}
    yield from (pod for pod in batch.pods if pod.spec.node_name in gone and not pod.finished)


class _Node:
    def __init__(self, batch: Batch, ledger: Ledger, facts: NodeFacts, needy: set[str]) -> None:
        self._batch, self._ledger, self._facts = batch, ledger, facts
        self._needy = needy  # uids of the pods that should have a claim
        self._locator: topology.Locator | None = None

    def follow(self) -> None:
        facts = self._facts
        for entry in facts.occupancy.admitted:
            if entry.pod and (claim := self._claim(entry.pod, taken=True)):
                self._locate(claim, entry.grants)
                self._confirm(claim, entry.pod, "The node's report lists it.")
        snapshot = self._batch.snapshots.get(facts.name)
        tenants = snapshot.tenants if snapshot else ()
        predicted = {t.pod.metadata.uid: t.grants for t in tenants if t.assumed and t.pod}
        for pod in facts.occupancy.unreported:
            # Where no agent speaks for the node, the pod's status has to.
            started = bool(pod.status.start_time or pod.status.phase == "Running")
            taken = started and not facts.fresh
            if claim := self._claim(pod, taken=taken):
                self._locate(claim, predicted.get(pod.metadata.uid, ()))
                if taken:
                    self._confirm(claim, pod, "Its status shows that the kubelet has taken it.")

    def _claim(self, pod: Pod, *, taken: bool) -> Claim | None:
        """The pod's open claim, if it should have one."""
        uid = pod.metadata.uid
        claim = self._ledger.claims.get(uid)
        if not uid or uid in self._facts.assumed or not (claim or uid in self._needy):
            return None
        if (
            claim
            and claim.bound_at
            and claim.termination_type == Termination.TIMED_OUT
            and not taken
        ):
            return None
        return self._ledger.bound(pod, _when(self._batch, pod.status.start_time, claim))

    def _locate(self, claim: Claim, grants: tuple[Grant, ...]) -> None:
        if grants and (claim.state == ClaimState.ASSUMED or not claim.numa_nodes):
            self._locator = self._locator or topology.Locator(self._facts.report or Report())
            self._ledger.locate(claim, self._locator.numa_nodes(grants))

    def _confirm(self, claim: Claim, pod: Pod, detail: str) -> None:
        at = max(claim.assumed_at, _when(self._batch, pod.status.start_time, None))
        self._ledger.confirm(claim, detail, at)


def _when(batch: Batch, stamp: datetime | None, claim: Claim | None) -> datetime:
    """Now, unless we meet a pod only long after the cluster's own stamp, as in a first sync."""
    return stamp if stamp and claim is None and stamp < batch.now - LONG_AGO else batch.now


def _release_orphans(ledger: Ledger) -> None:
    """A node that left while the observed rows were wiped is never seen to go."""
    nodes = Node.objects.filter(cluster=ledger.cluster, name=OuterRef("node"))
    orphans = Claim.objects.filter(~Exists(nodes), cluster=ledger.cluster, state__in=OPEN)
    uids = list(orphans.exclude(bound_at=None).values_list("uid", flat=True))
    ledger.load(uids)
    for uid in uids:
        ledger.release(uid, Termination.NODE_REMOVED, NODE_GONE)
