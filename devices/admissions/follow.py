"""Records each pod that a kubelet refuses, and explains it from the node as it stood."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

import msgspec
from django.db.models import QuerySet

from devices.admissions import services as admission_failures
from devices.core.batch import Batch
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Pod
from devices.inventory.rejections import was_rejected
from devices.models import Explanation, Rejection
from devices.models.observed import stable_id
from devices.models.prepared import prepared
from devices.topology import Admission, past_refusals
from devices.topology.demand import demand_of

WITNESSED_WITHIN = timedelta(seconds=60)
# Each search takes many admissions, and the batch's transaction is open meanwhile.
MAX_REMEDY_SEARCHES = 20
MAX_MESSAGE = 2000
_EVER = datetime(1970, 1, 1, tzinfo=UTC)


def follow(batch: Batch) -> None:
    seen = {p.metadata.uid: p for p in (*batch.pods, *batch.removed_pods) if was_rejected(p)}
    rows = [_rejection(batch, pod) for pod in seen.values()]
    Rejection.objects.bulk_create(rows, ignore_conflicts=True)
    # In a first sync, a node is rebuilt, and its agent heard from, well after its pods have come.
    fresh = {name for name, facts in batch.nodes.items() if facts and facts.fresh}
    due = _unexplained(batch.cluster.pk, fresh, _EVER) + _unexplained(
        batch.cluster.pk, batch.nodes.keys() - fresh, batch.now - admission_failures.WINDOW
    )
    explained = _Explainer(batch, seen).explain(due)
    if rows or explained:
        groups = {row.group for row in (*rows, *explained)}
        batch.topics |= {
            "rejections",
            *admission_failures.update_findings(batch.cluster.pk, groups),
        }


@prepared
def _unexplained(cluster_id: int, nodes: Collection[str], since: datetime) -> QuerySet[Rejection]:
    return Rejection.objects.filter(cluster=cluster_id, pending=True, node__in=nodes, at__gt=since)


def _rejection(batch: Batch, pod: Pod) -> Rejection:
    cluster, metadata, status = batch.cluster, pod.metadata, pod.status
    kind, name = pod.owner
    group = cluster.name, metadata.namespace, kind, name, pod.spec.node_name, status.reason
    # The start time is the node's, whose clock may be off either way.
    at = status.start_time or batch.now
    at = max(at, metadata.creation_timestamp or at)
    return Rejection(
        id=stable_id(cluster.name, "rejection", metadata.uid),
        cluster=cluster,
        uid=metadata.uid,
        namespace=metadata.namespace,
        pod=metadata.name,
        owner_kind=kind,
        owner_name=name,
        node=pod.spec.node_name,
        reason=status.reason,
        message=status.message[:MAX_MESSAGE].replace("\0", ""),
        group=stable_id(*group),
        at=min(batch.now, at),
        pending=True,
        witnessed=False,
    )


class _Explainer:
    def __init__(self, batch: Batch, seen: dict[str, Pod]) -> None:
        self._batch, self._pods = batch, dict(seen)
        self._known: dict[object, tuple[Admission, Explanation]] = {}
        self._never: dict[object, str | None] = {}
        self._departed: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in batch.removed_pods:
            self._departed[pod.spec.node_name].append(pod)

    def explain(self, rows: list[Rejection]) -> list[Rejection]:
        """Fill in and store those that have changed, and return them."""
        nodes = self._batch.nodes
        for node in filter(None, map(nodes.get, {row.node for row in rows})):
            self._pods |= {pod.metadata.uid: pod for pod in node.pods if pod.finished}
        alike: defaultdict[tuple[str | None, bool, bool, bool | None], list[Rejection]]
        alike = defaultdict(list)
        for row in rows:
            facts, pod, age = nodes[row.node], self._pods.get(row.uid), self._batch.now - row.at
            if age >= admission_failures.WINDOW:
                lasting = self._lasting(facts, pod) if facts and pod else None
                alike[lasting or row.explanation_id, False, row.witnessed, row.agrees].append(row)
            # While the agent is away, saying so once is enough.
            elif facts and pod and (facts.fresh or not row.explanation_id):
                admission, explanation = self._judge(facts, pod, pod.status.start_time)
                witnessed = age < WITNESSED_WITHIN
                agrees = past_refusals.agrees(admission, pod) if witnessed else None
                pending = not facts.fresh or past_refusals.awaits_plugin(admission)
                if (explanation.pk, pending) != (row.explanation_id, True):
                    alike[explanation.pk, pending, witnessed, agrees].append(row)
        Explanation.objects.bulk_create(
            {each.pk: each for _, each in self._known.values()}.values(),
            update_conflicts=True,
            unique_fields=["id"],
            update_fields=["used_at"],
        )
        for (explanation_id, pending, witnessed, agrees), same in alike.items():
            Rejection.objects.filter(pk__in=[row.pk for row in same]).update(
                explanation=explanation_id, pending=pending, witnessed=witnessed, agrees=agrees
            )
        return [row for same in alike.values() for row in same]

    def _lasting(self, facts: NodeFacts, pod: Pod) -> str | None:
        """An explanation's id. Today's node explains an old refusal only if the pod never fits."""
        key = facts.name, pod.metadata.namespace, pod.owner, demand_of(pod.spec)
        if key not in self._never:
            self._never[key] = None
            if past_refusals.can_never_fit(past_refusals.replay(facts, pod)):
                self._never[key] = self._judge(facts, pod, None)[1].pk
        return self._never[key]

    def _judge(
        self, facts: NodeFacts, pod: Pod, at: datetime | None
    ) -> tuple[Admission, Explanation]:
        # Pods of one owner, refused in one second and with the same words, met the same node.
        demand, words = demand_of(pod.spec), pod.status.message
        key = facts.name, pod.metadata.namespace, pod.owner, demand, words, at
        if key not in self._known:
            admission = past_refusals.replay(facts, pod, self._departed[facts.name])
            remedies = len(self._known) < MAX_REMEDY_SEARCHES
            verdict = past_refusals.explain_refusal(admission, remedies=remedies)
            body = msgspec.json.encode(verdict).decode()
            self._known[key] = admission, Explanation(stable_id(body), body, self._batch.now)
        return self._known[key]
