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
from devices.access import SYSTEM
from devices.claims.queries import node_cache
from devices.claims.services.ledger import REPORT_DEADLINE, Ledger
from devices.core import audit, feed
from devices.errors import Conflict
from devices.inventory.objects import Metadata, Pod
from devices.models import Claim, ClaimState, Cluster, Termination

MAX_DAYS_KEPT = 14
AT_ONCE = 500


def assume(cluster: Cluster, pod: Pod, node: str) -> Claim:
    """Check the node again and claim it, before the pod is bound. Raises Conflict.

    The claim is stored only with a swap of the generation that was judged, so of two pods that
    want a node's last devices, the second meets the first one's claim.
    """
    of = pod.metadata
    # Of its metadata only what the engine reads: annotations may hold secrets.
    slim = Metadata(of.name, of.namespace, of.uid, creation_timestamp=of.creation_timestamp)
    placed = Pod(slim, replace(pod.spec, node_name=node))
    if claim := _try_to_assume(cluster, placed):
        return claim
    with transaction.atomic():  # A busy node could change under every try, so hold it still.
        Ledger(cluster, timezone.now()).lock(node)
        if claim := _try_to_assume(cluster, placed):
            return claim
    raise Conflict(f"{node} keeps changing.")


def _try_to_assume(cluster: Cluster, pod: Pod) -> Claim | None:
    node, ledger = pod.spec.node_name, Ledger(cluster, timezone.now())
    version, view = node_cache.view_of(cluster.pk, node) or (None, None)
    if view and (objection := view.judge(pod).objection):
        raise Conflict(objection, code="no_room")
    admission = view and topology.admit(view.snapshot, pod)
    with transaction.atomic():
        if not version:
            ledger.lock(node)
        elif not ledger.lock_if_unchanged(node, *version):
            return None
        ledger.load([pod.metadata.uid])
        if (standing := ledger.claims.get(pod.metadata.uid)) and standing.open:
            raise Conflict(f"The pod has a claim on {standing.node} already.", code="claimed")
        claim = ledger.assume(pod, admission.numa_nodes if admission else ())
        ledger.save()  # The Observer publishes it, so binds do not queue for the feed's head.
        _audit(cluster, claim, "pod.bind", "The scheduler chose this node.")
        if version and view and admission:
            after = (version[0] + 1, version[1]), view.taking(admission)
            transaction.on_commit(lambda: node_cache.remember(cluster.pk, node, *after))
    return claim


def abandon(claim: Claim, termination: Termination, detail: str) -> None:
    with _unless_moved_on(claim) as ledger:
        if ledger:
            ledger.release(claim.uid, termination, detail)
            if termination == Termination.FAILED_TO_BIND:
                _audit(claim.cluster, claim, "pod.bind.rejected", detail)


def _audit(cluster: Cluster, claim: Claim, action: str, reason: str) -> None:
    """The Observer publishes this too, with the node that the ledger has flagged."""
    audit.record(
        SYSTEM,
        action,
        str(claim),
        cluster=cluster,
        namespace=claim.namespace,
        after={"node": claim.node},
        reason=reason,
        publish=False,
    )


def overdue(now: datetime) -> QuerySet[Claim]:
    return Claim.objects.filter(state=ClaimState.ASSUMED, deadline__lt=now)


def settle(claim: Claim, pod: Pod | None) -> None:
    """Judge an overdue claim by its pod in the API server: a timer would take lag for loss."""
    if pod and pod.metadata.uid == claim.uid and pod.spec.node_name == claim.node:
        with _unless_moved_on(claim) as ledger:
            if ledger:
                ledger.extend(ledger.claims[claim.uid])
    else:
        abandon(claim, Termination.TIMED_OUT, "No binding had appeared by its deadline.")


def expire_unreported(cluster_id: int, now: datetime) -> None:
    """Time out the claims of bound pods that their nodes never took, if we would have heard."""
    if node_cache.in_reach(cluster_id):
        minutes = REPORT_DEADLINE // timedelta(minutes=1)
        why = f"The node had not taken the pod after {minutes} minutes."
        for claim in overdue(now).filter(cluster=cluster_id, assumed_pod="")[:AT_ONCE]:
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
