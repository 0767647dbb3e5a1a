"""Pods that our filter keeps waiting.

The scheduler tries a pod again on events in the cluster, and a node's report is none. So we watch
for room ourselves.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from devices import models
from devices.access import SYSTEM
from devices.chunks import grouped
from devices.claims.queries.node_cache import NodeViews, in_reach, kind_of, node_views
from devices.core import audit, feed
from devices.findings import services as findings
from devices.findings.rules import FindingKind, Found
from devices.fleet.queries.scheduling import served_by_dra
from devices.inventory.events import Kind
from devices.inventory.objects import Pod
from devices.models import Cluster, Wait
from devices.models.observed import stable_id
from devices.text.wording import several

ORIGIN = "extender"
GRACE = timedelta(seconds=5)
UNSEEN_FOR = timedelta(minutes=1)
MAX_PROMPTS = 25  # in one review
MAX_LISTED = 10


@dataclass
class Prompt:
    """A pod for which there is room now."""

    wait: Wait
    pod: Pod
    openings: str


@dataclass
class _Prospects:
    open: str  # a digest of the nodes with room; empty if there is none
    refusals: dict[str, str]  # by node


def note(cluster: Cluster, uid: str, offered: Collection[str]) -> None:
    """The filter has left this pod no node."""
    now, key = timezone.now(), stable_id(cluster.name, Kind.PODS, uid)
    digest = stable_id(*sorted(offered))
    Wait.objects.bulk_create(
        [Wait(id=key, cluster=cluster, since=now, refused_at=now, offered=digest)],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["refused_at", "offered"],
    )


def prompts_due(cluster_id: int, now: datetime) -> list[Prompt]:
    """Settle the findings, and return the pods to retry, the most urgent first."""
    if not in_reach(cluster_id):
        return []
    waiting = list(_still_waiting(cluster_id, now))
    fleet = node_views(cluster_id) if waiting else NodeViews(cluster_id, {})
    by_kind = grouped(waiting, lambda pair: kind_of(pair[1]))
    by_dra = served_by_dra(cluster_id) if waiting else frozenset()
    prospects = {kind: _prospects(fleet, alike[0][1], by_dra) for kind, alike in by_kind.items()}
    prompts, found = [], []
    for kind, alike in by_kind.items():
        for wait, pod in alike if prospects[kind].open else ():
            # Once for each refusal, and not for the same room twice: the scheduler may know of a
            # constraint that we do not. In a large cluster it offers other nodes each time.
            openings = stable_id(prospects[kind].open, wait.offered)
            if (
                openings != wait.prompted_for
                and (wait.prompted_at or wait.since) <= wait.refused_at
            ):
                prompts.append(Prompt(wait, pod, openings))
        stuck = [pod for wait, pod in alike if now - wait.since > GRACE]
        for pods in grouped(stuck, lambda pod: (pod.metadata.namespace, pod.owner)).values():
            found += [_finding(pods, prospects[kind].refusals)] if prospects[kind].refusals else []
    with transaction.atomic():
        feed.publish(cluster_id, findings.settle(cluster_id, ORIGIN, None, found))
    prompts.sort(
        key=lambda each: (-each.pod.spec.priority, each.wait.prompted_at or each.wait.since)
    )
    return prompts[:MAX_PROMPTS]


@transaction.atomic
def prompted(prompt: Prompt, at: datetime) -> None:
    """`at` is from before the prompt was sent, so that the refusal which answers it comes later."""
    Wait.objects.filter(pk=prompt.wait.pk).update(prompted_at=at, prompted_for=prompt.openings)
    of = prompt.pod.metadata
    audit.record(
        SYSTEM,
        "pod.retry",
        f"{of.namespace}/{of.name}",
        cluster=prompt.wait.cluster,
        namespace=of.namespace,
        reason="There is room for it now, so it was annotated for the scheduler to try again.",
    )


def _still_waiting(cluster_id: int, now: datetime) -> Iterator[tuple[Wait, Pod]]:
    waits = Wait.objects.filter(cluster=cluster_id)
    its_pod = models.Pod.objects.filter(pk=OuterRef("pk"))
    over = waits.filter(Exists(its_pod.exclude(node="", finished=False)))
    unseen = waits.filter(~Exists(its_pod), refused_at__lt=now - UNSEEN_FOR)
    if (over | unseen).exists():
        (over | unseen).delete()
    pods = {row.pk: row for row in models.Pod.objects.filter(pk__in=waits.values("pk"), node="")}
    for wait in waits.order_by("since"):
        if wait.pk in pods and not pods[wait.pk].parsed.metadata.deletion_timestamp:
            yield wait, pods[wait.pk].parsed


def _prospects(fleet: NodeViews, pod: Pod, by_dra: frozenset[str]) -> _Prospects:
    judged = sorted(fleet.offered_to(pod, by_dra).judge(pod).items())
    free = [f"{name}/{fleet.generation(name)}" for name, each in judged if not each.objection]
    refusals = {name: each.objection for name, each in judged if each.refuses}
    return _Prospects(stable_id(*free) if free else "", refusals)


def _finding(pods: list[Pod], refusals: dict[str, str]) -> Found:
    of, (node, why) = pods[0].metadata, next(iter(refusals.items()))
    who = of.name + (f" and {several(len(pods) - 1, 'more pod')} wait" if pods[1:] else " waits")
    return Found(
        scope="/".join((of.namespace, *pods[0].owner)),
        kind=FindingKind.WAITING_POD,
        subject=f"{of.namespace}/{of.name}",
        message=(
            f"{who} only because of Slotboard's filter: {several(len(refusals), 'node')} with "
            f"enough in total would refuse it. On {node}: {why}"
        ),
        evidence={
            "pod": of.name,
            "pods": len(pods),
            "refusals": dict(list(refusals.items())[:MAX_LISTED]),
        },
        namespace=of.namespace,
    )
