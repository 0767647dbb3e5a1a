"""The extender's side of the ledger, and the deadlines of assumed claims."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from msgspec.structs import replace

from devices import topology
from devices.errors import Conflict
from devices.inventory.objects import Metadata, Pod
from devices.models import Claim, ClaimState, Cluster, Termination
from devices.queries.facts import node_facts
from devices.queries.rooms import in_reach
from devices.services import feed
from devices.services.claims.ledger import AT_ONCE, REPORT_DEADLINE, Ledger
from devices.simulations.placing import Room

MAX_DAYS_KEPT = 14


@transaction.atomic
def assume(cluster: Cluster, pod: Pod, node: str) -> Claim:
    """Check the node again and claim it, before the pod is bound. Raises Conflict.

    The node's row is locked first, so of two pods that want its last devices, the second meets
    the first one's claim.
    """
    ledger, of = Ledger(cluster, timezone.now()), pod.metadata
    ledger.lock(node)
    ledger.load([of.uid])
    if (standing := ledger.claims.get(of.uid)) and standing.open:
        raise Conflict(f"The pod has a claim on {standing.node} already.", code="claimed")
    # Of its metadata only what the engine reads: annotations may hold secrets.
    slim = Metadata(of.name, of.namespace, of.uid, creation_timestamp=of.creation_timestamp)
    placed = Pod(slim, replace(pod.spec, node_name=node))
    numa_nodes: tuple[int, ...] = ()
    if in_reach(cluster.pk) and (facts := node_facts(cluster.pk, [node]).get(node)):
        room = Room.of(facts)
        if objection := room.judge(placed).objection:
            raise Conflict(objection, code="no_room")
        numa_nodes = topology.admit(room.snapshot, placed).numa_nodes
    claim = ledger.promise(placed, numa_nodes)
    ledger.save()  # The Observer publishes it, so binds do not queue for the feed's head.
    return claim


def abandon(claim: Claim, termination: Termination, detail: str) -> None:
    with _unless_moved_on(claim) as ledger:
        if ledger:
            ledger.release(claim.uid, termination, detail)


def overdue(now: datetime) -> QuerySet[Claim]:
    return Claim.objects.filter(state=ClaimState.ASSUMED, deadline__lt=now)


def settle(claim: Claim, pod: Pod | None) -> None:
    """Judge an overdue promise by the API server's word: a timer alone would take lag for loss."""
    if pod and pod.metadata.uid == claim.uid and pod.spec.node_name == claim.node:
        with _unless_moved_on(claim) as ledger:
            if ledger:
                ledger.extend(ledger.claims[claim.uid])
    else:
        abandon(claim, Termination.TIMED_OUT, "No binding had appeared by its deadline.")


def expire_unreported(cluster_id: int, now: datetime) -> None:
    """Time out the claims of bound pods that their nodes never took, if we would have heard."""
    if in_reach(cluster_id):
        minutes = REPORT_DEADLINE // timedelta(minutes=1)
        why = f"The node had not taken the pod after {minutes} minutes."
        for claim in overdue(now).filter(cluster=cluster_id, promise="")[:AT_ONCE]:
            abandon(claim, Termination.TIMED_OUT, why)


def prune() -> None:
    days = min(settings.HISTORY_DAYS or 0, MAX_DAYS_KEPT)
    old = Claim.objects.filter(
        state=ClaimState.RELEASED, released_at__lt=timezone.now() - timedelta(days=days)
    )
    while Claim.objects.filter(pk__in=old.values("pk")[:AT_ONCE]).delete()[0]:
        pass


@contextmanager
def _unless_moved_on(claim: Claim) -> Iterator[Ledger | None]:
    """A ledger with the claim, or None if it has been seen bound, has ended or was made anew."""
    with transaction.atomic():
        ledger = Ledger(claim.cluster, timezone.now())
        ledger.lock(claim.node)
        ledger.load([claim.uid])
        now = ledger.claims.get(claim.uid)
        same = now and (now.assumed_at, now.bound_at) == (claim.assumed_at, claim.bound_at)
        yield ledger if now and same and now.state == ClaimState.ASSUMED else None
        feed.publish(claim.cluster_id, ledger.save())
