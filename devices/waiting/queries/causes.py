"""Gives the rules what they need of a stored cluster. Each part is read once, if it is needed."""

from functools import cache, cached_property, partial
from typing import Any

import msgspec
from django.db.models import Q

from devices import models
from devices.core.reading import Reading
from devices.fleet.queries.scheduling import stored_cluster, stored_objects
from devices.inventory import kueue
from devices.inventory.akri import RESOURCE_PREFIX, Instance
from devices.inventory.objects import Pod, Waiting
from devices.inventory.scheduling import ResourceQuota
from devices.models.observed import stable_id
from devices.scheduler import quota
from devices.scheduler.creation import created
from devices.scheduler.fleet import Fleet
from devices.teams.queries.effects import effect
from devices.topology.verdict import PodName
from devices.utilisation.queries import IDLE_GPUS
from devices.waiting.rules import creation, placement, pods, queues
from devices.waiting.rules.diagnosis import Diagnosis
from devices.waiting.rules.shapes import Shapes
from devices.waiting.rules.surroundings import Held, Surroundings


class Causes:
    def __init__(self, reading: Reading, cluster_id: int) -> None:
        self._reading, self._id = reading, cluster_id
        self._name = reading.cluster_names[cluster_id]
        self._pods = models.Pod.objects.filter(cluster=cluster_id)

    def objects(self, shape: type) -> list[Any]:
        return stored_objects(self._reading, self._id, shape) or []

    def key(self, *parts: Any) -> str:
        return stable_id(self._name, msgspec.json.encode(parts).decode())

    def placement(self, pod: Pod, refused_on: str = "") -> tuple[str, partial[Diagnosis]]:
        shape = self._shapes.of(pod)
        return self.key(shape, refused_on), partial(self._diagnose, shape, refused_on)

    def _diagnose(self, pod: Pod, refused_on: str) -> Diagnosis:
        return placement.diagnose(self._surroundings, pod, refused_on)

    def starting(self, pod: Pod, said: Waiting) -> Diagnosis:
        node = models.Node.objects.filter(cluster=self._id, name=pod.spec.node_name).first()
        claims = models.ResourceClaim.objects.filter(
            cluster=self._id, namespace=pod.metadata.namespace, name__in=pod.claim_names
        )
        drivers = sorted({result.driver for row in claims for result in row.parsed.results})
        return pods.starting(pod, node.parsed if node else None, said, drivers)

    def over_quota(self, controller: creation.Controller) -> Diagnosis:
        cluster = self._surroundings.fleet.cluster
        if controller.pod is None or cluster.objects(ResourceQuota) is None:
            return creation.diagnose(controller.missing or None, None)
        pod, _ = created(cluster, controller.pod)
        team = effect(self._reading.viewer, self._id, pod.metadata.namespace, pod.spec)
        limits = team.limits if team and team.mode == models.Mode.ENFORCE else ()
        shortfalls = quota.shortfalls(cluster, pod) + [
            quota.Shortfall(
                f"team {each.team}", each.resource, each.limit, each.used, each.requested
            )
            for each in limits
            if each.exceeded
        ]
        if not shortfalls and (reason := quota.check(cluster, [(pod, 1)])):
            return creation.unstated(reason)
        return creation.diagnose(controller.missing, shortfalls)

    @cached_property
    def queues(self) -> queues.Queues:
        local = stored_objects(self._reading, self._id, kueue.LocalQueue)
        whole = stored_objects(self._reading, self._id, kueue.ClusterQueue)
        return queues.Queues(
            None if local is None else {(q.metadata.namespace, q.metadata.name): q for q in local},
            None if whole is None else {queue.metadata.name: queue for queue in whole},
            {flavor.metadata.name: flavor for flavor in self.objects(kueue.ResourceFlavor)},
        )

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes(self._surroundings.fleet.cluster)

    @cached_property
    def _surroundings(self) -> Surroundings:
        owners = models.NamespaceOwner.objects.filter(cluster=self._id)
        idle = IDLE_GPUS.visible(self._reading).filter(cluster=self._id).order_by("-since")
        return Surroundings(
            Fleet(stored_cluster(self._reading, self._id)),
            cache(self._holders),
            self._instances,
            dict(owners.values_list("name", "team__name")),
            {PodName(*name): at for *name, at in idle.values_list("namespace", "pod", "since")},
        )

    def _holders(self, resource: str) -> list[Held]:
        bound = self._pods.filter(wants_devices=True, finished=False).exclude(node="")
        rows = bound.filter(requests__has_key=resource)
        return [
            Held(PodName(namespace, name), node, requests[resource])
            for namespace, name, node, requests in rows.values_list(
                "namespace", "name", "node", "requests"
            )
        ]

    def _instances(self, resource: str) -> list[Instance]:
        name = resource.removeprefix(RESOURCE_PREFIX)
        rows = models.DeviceInstance.objects.filter(Q(name=name) | Q(configuration=name))
        return [row.parsed for row in rows.filter(cluster=self._id).order_by("name")]
