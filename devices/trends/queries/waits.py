"""The GPUs that workloads wait for, and how long those that got them had waited."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.db.models import Q

from devices import models
from devices.chunks import chunks
from devices.core.times import Period
from devices.fleet.queries.gpus import held_by_workloads
from devices.inventory.dra import ResourceClaimState
from devices.inventory.events import Kind
from devices.inventory.objects import PodSpec
from devices.inventory.selectors import required_nodes
from devices.models.observed import OWNER
from devices.sources.gpus import Gpu, is_gpu, of_resource
from devices.trends.rules import ANY

# Kueue gates the pods of these once they exist, so they are counted as pods.
_WITH_GATED_PODS = ("Pod", "StatefulSet", "LeaderWorkerSet")
MAX_SELECTORS = 200  # that are tried on every node; pods with further ones count as ANY
NOTICED_WITHIN = timedelta(minutes=1)


def wanted(cluster_id: int) -> Iterator[tuple[str, str, float]]:
    """Namespace, model and GPUs: of pods with no node, and of jobs in Kueue's queues."""
    offers = _Offers(cluster_id)
    pods = models.Pod.objects.filter(
        node="", cluster=cluster_id, wants_devices=True, finished=False
    )
    claims = set()
    for pod in pods.only("namespace", "claims", "body"):
        claims |= {(pod.namespace, name) for name in pod.claims.split()}
        yield from ((pod.namespace, *gpu) for gpu in offers.for_pod(pod.parsed.spec))
    pending = models.ResourceClaim.objects.filter(
        cluster=cluster_id, state=ResourceClaimState.PENDING
    )
    for claim in pending if claims else ():
        for name, count in claim.parsed.amounts().items():
            if (claim.namespace, claim.name) in claims and (gpu := offers.of_class(name)):
                yield claim.namespace, gpu.model, count * gpu.gpus
    for row in models.SchedulingObject.objects.filter(cluster=cluster_id, kind=Kind.QUEUED):
        if row.parsed.queued and row.parsed.owner[0] not in _WITH_GATED_PODS:
            for each in row.parsed.spec.pod_sets:
                with suppress(ValueError):
                    for gpu in offers.for_pod(msgspec.convert(each.template.spec, PodSpec)):
                        yield row.parsed.metadata.namespace, gpu.model, each.count * gpu.gpus


class _Offers:
    def __init__(self, cluster_id: int) -> None:
        self._cluster_id = cluster_id
        self._chosen: dict[bytes, set[Gpu]] = {}
        self._classes: dict[str, set[Gpu]] = {}

    @cached_property
    def _nodes(self) -> dict[str, dict[Gpu, list[str]]]:
        """By resource and then unit, the ids of the nodes that offer it."""
        offered = models.NodeResource.objects.filter(cluster=self._cluster_id).exclude(gpu_model="")
        nodes: defaultdict[str, dict[Gpu, list[str]]] = defaultdict(dict)
        for name, node, model, size in offered.values_list("resource", "node", "gpu_model", "gpus"):
            nodes[name].setdefault(Gpu(model, size), []).append(node)
        return nodes

    @cached_property
    def _labels(self) -> dict[str, tuple[str, Mapping[str, str]]]:
        nodes = models.Node.objects.filter(cluster=self._cluster_id)
        return {
            n.pk: (n.name, n.parsed.metadata.labels) for n in nodes.only("name", "body").iterator()
        }

    def for_pod(self, spec: PodSpec) -> Iterator[Gpu]:
        for resource, count in spec.requests().items():
            if count and (resource in self._nodes or ("/" in resource and is_gpu(resource))):
                gpu = _one_of(self._suiting(resource, spec), of_resource(resource, {}))
                yield Gpu(gpu.model, count * gpu.gpus)

    def _suiting(self, resource: str, spec: PodSpec) -> set[Gpu]:
        units = self._nodes.get(resource, {})
        if len(units) < 2 or not (spec.node_selector or spec.affinity):
            return set(units)
        key = msgspec.json.encode([resource, spec.node_selector, spec.affinity.get("nodeAffinity")])
        if key not in self._chosen and len(self._chosen) < MAX_SELECTORS:
            self._chosen[key] = set()
            with suppress(ValueError):
                required = required_nodes(spec.affinity)
                for unit, ids in units.items():
                    if any(
                        spec.node_selector.items() <= labels.items()
                        and (required is None or required.selects(name, labels))
                        for name, labels in filter(None, map(self._labels.get, ids))
                    ):
                        self._chosen[key].add(unit)
        return self._chosen.get(key, set())

    def of_class(self, name: str) -> Gpu | None:
        if name not in self._classes:
            served = models.Device.objects.filter(cluster=self._cluster_id, gpu_model__gt="")
            units = served.filter(classes__contains=f" {name} ").values_list("gpu_model", "gpus")
            self._classes[name] = set(map(Gpu._make, units.distinct()))
        return _one_of(self._classes[name], None) if self._classes[name] or is_gpu(name) else None


def _one_of(units: set[Gpu], otherwise: Gpu | None) -> Gpu:
    """Of several, the smallest: the least that would end the wait."""
    names = {unit.model for unit in units}
    least = min((unit.gpus for unit in units), default=otherwise.gpus if otherwise else 1)
    return Gpu(names.pop() if len(names) == 1 else ANY, least)


def ended(cluster_id: int, period: Period) -> Iterator[tuple[str, str, float]]:
    """Namespace, model and seconds, for each workload that got GPUs a minute before the period.

    One that started before any wait was recorded has waited no time.
    """
    since, until = period.since - NOTICED_WITHIN, period.until - NOTICED_WITHIN
    pods = models.Pod.objects.filter(cluster=cluster_id, wants_devices=True)
    created = pods.filter(created_at__gt=since, created_at__lte=until).values_list(*OWNER)
    waited: dict[tuple[str, ...], float] = dict.fromkeys(created, 0)
    recent = models.WorkloadWait.objects.filter(Q(until=None) | Q(until__gt=since))
    waits = recent.filter(cluster=cluster_id, wants_devices=True).values_list(
        "since", "until", *OWNER
    )
    for began, end, *owner in sorted(waits, key=lambda wait: _is_by(wait[1], until)):
        waited.pop(tuple(owner), None)
        if _is_by(end, until):
            waited[tuple(owner)] = (end - began).total_seconds()
    for owners in chunks(waited):
        own = pods.filter(
            namespace__in={o[0] for o in owners}, owner_name__in={o[1] for o in owners}
        )
        got = held_by_workloads(owners, own)
        yield from (
            (each[0], model, waited[each]) for each in owners for model in got.get(each, ())
        )


def _is_by(end: datetime | None, moment: datetime) -> bool:
    return end is not None and end <= moment
