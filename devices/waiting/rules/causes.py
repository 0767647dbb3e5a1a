"""Gives each rule what it needs of a cluster. Each part is read once, if it is needed."""

from functools import cache, cached_property, partial
from typing import Any

import msgspec

from devices.errors import Forbidden
from devices.inventory import kueue
from devices.inventory.objects import Pod, Waiting
from devices.inventory.scheduling import ResourceQuota
from devices.scheduler import quota
from devices.scheduler.creation import created
from devices.scheduler.fleet import Fleet
from devices.waiting.rules import creation, placement, pods, queues
from devices.waiting.rules.diagnosis import Diagnosis
from devices.waiting.rules.facts import Facts
from devices.waiting.rules.shapes import Shapes
from devices.waiting.rules.surroundings import Surroundings


class Causes:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def key(self, *parts: Any) -> str:
        return self._facts.key(msgspec.json.encode(parts).decode())

    def placement(self, pod: Pod, refused_on: str = "") -> tuple[str, partial[Diagnosis]]:
        shape = self._shapes.of(pod)
        return self.key(shape, refused_on), partial(self._diagnose, shape, refused_on)

    def _diagnose(self, pod: Pod, refused_on: str) -> Diagnosis:
        return placement.diagnose(self._surroundings, pod, refused_on)

    def starting(self, pod: Pod, said: Waiting) -> Diagnosis:
        try:
            node = self._facts.node(pod.spec.node_name)
            ready = node.ready if node else None
        except Forbidden:  # What the pod's status says is still worth telling.
            ready = True
        results = (result for claim in self._facts.claims_of(pod) for result in claim.results)
        return pods.starting(pod, ready, said, sorted({result.driver for result in results}))

    def over_quota(self, controller: creation.Controller, *, by_team: bool) -> Diagnosis:
        cluster = self._surroundings.fleet.cluster
        if controller.pod is None or cluster.objects(ResourceQuota) is None:
            return creation.diagnose(controller.missing or None, None)
        pod, _ = created(cluster, controller.pod)
        of_team = self._facts.team_shortfalls(pod)
        shortfalls = quota.shortfalls(cluster, pod) + (of_team or [])
        if not shortfalls and (reason := quota.check(cluster, [(pod, 1)])):
            return creation.unstated(reason)
        untold = by_team and of_team is None and not shortfalls
        return creation.diagnose(controller.missing, None if untold else shortfalls)

    @cached_property
    def queues(self) -> queues.Queues:
        local = self._facts.objects(kueue.LocalQueue)
        whole = self._facts.objects(kueue.ClusterQueue)
        return queues.Queues(
            None if local is None else {(q.metadata.namespace, q.metadata.name): q for q in local},
            None if whole is None else {queue.metadata.name: queue for queue in whole},
            {each.metadata.name: each for each in self._facts.objects(kueue.ResourceFlavor) or ()},
        )

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes(self._surroundings.fleet.cluster)

    @cached_property
    def _surroundings(self) -> Surroundings:
        facts = self._facts
        return Surroundings(
            Fleet(facts.cluster()),
            cache(facts.holders),
            facts.instances,
            facts.teams(),
            facts.idle(),
        )
