"""What pods and claims hold, by resource and model."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from django.db.models import Q, Sum

from devices.chunks import chunks
from devices.inventory.demand import QuotaDemand
from devices.inventory.dra import Result
from devices.inventory.events import Kind
from devices.inventory.slots import DeviceSource
from devices.models import Account, NodeResource, Slot, UsageRecord
from devices.models.hours import CAPACITY
from devices.models.observed import stable_id
from devices.sources import gpus


class Held(NamedTuple):
    amount: int
    gpus: float
    node_id: str


Holdings = dict[tuple[str, str], Held]  # by resource and model


class Hardware:
    """The nodes and devices that some pods and claims are on."""

    def __init__(self, cluster: str, demands: Collection[QuotaDemand]) -> None:
        self._cluster = cluster
        self._units: dict[tuple[str, str], gpus.Gpu] = {}
        self._slots: dict[str, tuple[str, float, str]] = {}
        for ids in chunks({self._node_id(demand.node) for demand in demands if demand.node}):
            offered = NodeResource.objects.filter(node__in=ids).order_by()
            for node_id, resource, model, size in offered.values_list(
                "node", "resource", "gpu_model", "gpus"
            ):
                self._units[node_id, resource] = gpus.Gpu(model, size)
        for ids in chunks({self._slot_id(r) for demand in demands for _, r in demand.results}):
            slots = Slot.objects.filter(pk__in=ids).order_by()
            for pk, model, part, node in slots.values_list(
                "pk", "device__gpu_model", "gpus", "device__node"
            ):
                self._slots[pk] = model, part, node

    def held_by(self, demand: QuotaDemand) -> Holdings:
        return self._of_pod(demand) if demand.node else self._of_claim(demand)

    def _of_pod(self, demand: QuotaDemand) -> Holdings:
        node_id, held = self._node_id(demand.node), {}
        for resource, amount in demand.amounts.items():
            # Where a class serves the resource, the pod's claim counts the GPUs.
            unseen = gpus.Gpu("", 0) if demand.via_claim else _by_name(resource)
            unit = self._units.get((node_id, resource), unseen)
            held[resource, unit.model] = Held(amount, amount * unit.gpus, node_id)
        return held

    def _of_claim(self, demand: QuotaDemand) -> Holdings:
        held: Holdings = {}
        for device_class, result in demand.results:
            model, part, node = self._slots.get(self._slot_id(result)) or (
                *_by_name(result.driver),
                "",
            )
            so_far = held.get((device_class, model), Held(0, 0, node and self._node_id(node)))
            held[device_class, model] = Held(so_far.amount + 1, so_far.gpus + part, so_far.node_id)
        return held

    def _node_id(self, name: str) -> str:
        return stable_id(self._cluster, Kind.NODES, name)

    def _slot_id(self, result: Result) -> str:
        device = stable_id(self._cluster, DeviceSource.DRA, f"{result.pool_key}/{result.device}")
        return stable_id(device, "/".join(filter(None, (result.device, result.share_id))))


@lru_cache(256)
def _by_name(resource: str) -> gpus.Gpu:
    """For one that no node is known to offer."""
    return gpus.of_resource(resource, {}) or gpus.Gpu("", 0)


def held_now(accounts: Q) -> Iterator[tuple[Account, float]]:
    """The GPUs of each account. In a cluster that is out of reach, they are as last seen."""
    standing = UsageRecord.objects.filter(accounts, unbooked_since__isnull=False)
    sums = dict(standing.values_list("account").annotate(open=Sum("gpus", filter=Q(until=None))))
    for account in Account.objects.in_bulk([pk for pk in sums if sums[pk]]).values():
        if account.resource != CAPACITY:
            yield account, sums[account.pk]
