"""The waits of a cluster that is read just now, by the rules that a server uses."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TypeVar

from controlplane.terminal.direct import Direct
from devices.chunks import grouped
from devices.errors import Forbidden
from devices.inventory import dra, warnings
from devices.inventory.akri import RESOURCE_PREFIX, Instance
from devices.inventory.objects import Node, Pod
from devices.inventory.rejections import RATE_WINDOW, SMT_ERROR, TOPOLOGY_ERROR, was_rejected
from devices.scheduler.cluster import Cluster
from devices.topology.verdict import PodName
from devices.waiting.rules.census import Census
from devices.waiting.rules.diagnosis import Diagnosis
from devices.waiting.rules.facts import Denial, Rejected
from devices.waiting.rules.surroundings import Held
from devices.waiting.rules.waiters import Waiter, Workload, workload_of
from devices.waiting.rules.waits import MAX_MESSAGE, Waiting, agrees, explained

T = TypeVar("T")

_DENIED = f'admission webhook "{warnings.QUOTA_WEBHOOK}" denied the request: '


class DirectFacts:
    """See `Facts`. Teams, their limits and idle GPUs are known only to a server."""

    def __init__(self, direct: Direct, namespace: str) -> None:
        self._direct, self._namespace, self.now = direct, namespace, datetime.now(UTC)
        pods = direct.objects(Pod, namespace)
        if pods is None:
            where = namespace or direct.home
            raise Forbidden(f"You may not list pods in namespace {where}. Choose another with -n.")
        self.pods = sorted(pods, key=lambda pod: (self._created(pod), pod.metadata.name))

    def waits(self, wanted: Callable[[Workload], bool]) -> list[Waiting]:
        """Longest first."""
        waiters = Census(self, self._direct.controller).waiters(wanted)
        by_shape = {waiter.shape: waiter for waiter in waiters.values()}
        diagnoses: dict[str, Diagnosis] = {}
        for shape, waiter in by_shape.items():
            self._direct.tell(f"Explaining: {len(diagnoses):,} of {len(by_shape):,}")
            diagnoses[shape] = explained(waiter).masked(lambda _: True)
        found = (self._described(each, diagnoses[each.shape]) for each in waiters.values())
        return sorted(found, key=lambda wait: (wait.since, wait.id))

    def _described(self, waiter: Waiter, why: Diagnosis) -> Waiting:
        (namespace, kind, name), since = waiter.workload, min(waiter.since or self.now, self.now)
        return Waiting.of(
            why,
            id="/".join(waiter.workload),
            cluster=self._direct.name,
            namespace=namespace,
            kind=kind,
            name=name,
            team=None,
            pods=waiter.pods,
            pod=waiter.pod or None,
            since=since,
            until=None,
            seconds=int((self.now - since).total_seconds()),
            exact=True,
            stage=why.stage,
            cause=why.cause or None,
            outlook=why.outlook,
            message=waiter.message[:MAX_MESSAGE],
            agrees=agrees(why, timedelta()) if waiter.unschedulable else None,
            explained_at=self.now,
            stale=False,
            last_seen=None,
        )

    def key(self, text: str) -> str:
        return text

    def cluster(self) -> Cluster:
        return self._direct.cluster()

    def objects(self, shape: type[T]) -> list[T] | None:
        return self._direct.objects(shape, self._namespace)

    def pending(self) -> Iterator[Pod]:
        return (pod for pod in self.pods if pod.status.phase == "Pending")

    def rejected(self) -> Iterator[Rejected]:
        misaligned = (TOPOLOGY_ERROR, SMT_ERROR)
        refused = (p for p in self.pods if was_rejected(p) and p.status.reason in misaligned)
        for own in grouped(refused, workload_of).values():
            last, created_at = own[-1], self._created(own[-1])
            if self.now - max(last.status.start_time or created_at, created_at) < RATE_WINDOW:
                yield Rejected(last, self._created(own[0]))

    def denials(self) -> Iterator[Denial]:
        """As the controllers' Events quote Slotboard's webhook."""
        events = self.objects(warnings.Event) or ()
        for event in sorted(events, key=lambda each: each.last_at or self.now):
            if event.reason in warnings.NOT_CREATED and _DENIED in event.message:
                about, at = event.involved_object, event.last_at or self.now
                refused = event.metadata.namespace, about.kind, about.name
                said = event.message.partition(_DENIED)[2]
                yield Denial(refused, event.first_timestamp or at, at, said, by_team=True)

    def newest_pod(self, owners: Sequence[Workload], phases: Sequence[str] = ()) -> Pod | None:
        own = (pod for owner in owners for pod in self._by_workload.get(owner, ()))
        matching = (pod for pod in own if not phases or pod.status.phase in phases)
        return max(matching, key=self._created, default=None)

    def node(self, name: str) -> Node | None:
        if (nodes := self._direct.objects(Node)) is None:
            raise Forbidden("You may not list nodes.")
        return next((node for node in nodes if node.metadata.name == name), None)

    def claims_of(self, pod: Pod) -> list[dra.ResourceClaim]:
        own = {(pod.metadata.namespace, name) for name in pod.claim_names}
        claims = self.objects(dra.ResourceClaim) or () if own else ()
        return [each for each in claims if (each.metadata.namespace, each.metadata.name) in own]

    def holders(self, resource: str) -> list[Held]:
        return [
            Held(PodName(pod.metadata.namespace, pod.metadata.name), pod.spec.node_name, amount)
            for pod in self._direct.objects(Pod) or ()
            if pod.spec.node_name and not pod.finished
            if (amount := pod.spec.requests().get(resource))
        ]

    def instances(self, resource: str) -> list[Instance] | None:
        name, every = resource.removeprefix(RESOURCE_PREFIX), self._direct.objects(Instance)
        if every is None:
            return None
        own = (each for each in every if name in (each.metadata.name, each.spec.configuration_name))
        return sorted(own, key=lambda each: each.metadata.name)

    def teams(self) -> dict[str, str]:
        return {}

    def team_shortfalls(self, pod: Pod) -> None:
        return None

    def idle(self) -> dict[PodName, datetime]:
        return {}

    @cached_property
    def _by_workload(self) -> dict[Workload, list[Pod]]:
        return grouped(self.pods, workload_of)

    def _created(self, pod: Pod) -> datetime:
        return pod.metadata.creation_timestamp or self.now
