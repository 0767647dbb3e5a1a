"""Rebuilds DRA pools, from their slices and the claims on them."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import asdict

from devices import models
from devices.chunks import chunks
from devices.core.batch import Batch
from devices.core.bulk import Row
from devices.core.mirror import mirror
from devices.inventory import dra
from devices.inventory import slots as shapes
from devices.inventory.events import Kind
from devices.inventory.objects import Pod
from devices.inventory.slots import DeviceSource, Witness
from devices.models.derived import GPU_COUNTS
from devices.models.observed import SchedulingObject, stable_id
from devices.observe import pool_findings, slots
from devices.observe.kinds import Dependent, by_uid
from devices.sources import gpus
from devices.sources.dra import local
from devices.sources.dra.devices import Surroundings, devices_of
from devices.sources.dra.pools import Pool


def affected(batch: Batch) -> list[Dependent]:
    """The pools that this batch's claims, pods, nodes and classes bear on."""
    keys = _note_allocations(batch)
    here = {"cluster": batch.cluster}
    general = (batch.changed[k] or batch.removed[k] for k in (Kind.CLASSES, Kind.TAINT_RULES))
    if any(general) or Kind.SLICES in batch.listed:
        keys.update(models.Pool.objects.filter(**here).values_list("key", flat=True))
    if batch.changed[Kind.NODES] or batch.removed[Kind.NODES]:
        shared = models.ResourceSlice.objects.filter(**here, shared__in=[True])
        keys.update(shared.values_list("pool", flat=True))
    if batch.pods and models.Allocation.objects.filter(**here).exists():
        for names in chunks({pod.metadata.name for pod in batch.pods}):
            held = models.Sighting.objects.filter(**here, witness=Witness.DRA, pod__in=names)
            keys.update(held.values_list("slot__device__pool", flat=True))
    return [(Kind.SLICES, key) for key in keys]


def _note_allocations(batch: Batch) -> set[str]:
    """Index the changed claims by pool. Returns the pools that they have, or had, devices of."""
    name = batch.cluster.name
    results: dict[str, tuple[dra.Result, ...]] = {}
    for claims, gone in ((batch.changed, False), (batch.removed, True)):
        for claim in claims[Kind.RESOURCE_CLAIMS]:
            claim_id = stable_id(name, Kind.RESOURCE_CLAIMS, by_uid(claim.metadata))
            results[claim_id] = () if gone else claim.results
    keys: set[str] = set()
    for ids in chunks(results):
        rows = [
            {
                "id": stable_id(claim_id, result.pool_key, result.device),
                "cluster_id": batch.cluster.pk,
                "claim_id": claim_id,
                "pool": result.pool_key,
                "device_id": device_id(name, f"{result.pool_key}/{result.device}"),
            }
            for claim_id in ids
            for result in results[claim_id]
        ]
        stored = models.Allocation.objects.filter(claim_id__in=ids)
        now = (result.pool_key for claim_id in ids for result in results[claim_id])
        keys.update(stored.values_list("pool", flat=True), now)
        mirror(models.Allocation, {"claim_id__in": ids}, rows)
    return keys


def device_id(cluster: str, key: str) -> str:
    return stable_id(cluster, DeviceSource.DRA, key)


def project(batch: Batch, outdated: dict[str, str]) -> list[Dependent]:
    cluster, keys = batch.cluster, sorted(set(outdated.values()))
    pools = _load(batch, keys)
    around = _surroundings(batch, pools)
    found = {pool.key: gpus.of_pool(pool, devices_of(pool, around)) for pool in pools}
    devices = {device_id(cluster.name, d.key): d for own in found.values() for d in own}

    stored = models.Device.objects.filter(cluster=cluster, pool__in=keys)
    before = dict(stored.values_list("id", "node"))
    seen = models.Sighting.objects.filter(slot__device__in=stored)
    places = {*before.items(), *seen.values_list("slot__device", "node")}
    slots.store(batch, {*before, *devices}, devices)
    for key, device in devices.items():
        places.update((key, each.node) for slot in device.slots for each in slot.sightings)
        places.update((key, node) for node in device.nodes if not device.shared)

    _store_pools(batch, keys, pools, found)
    counts = [row for pool in pools for row in _gpu_counts(batch, pool, found[pool.key])]
    mirror(models.GpuCount, {"origin__in": [_pool_id(batch, key) for key in keys]}, counts)
    uses = (use for pool in pools for own in pool.uses.values() for use in own)
    batch.allocated |= {use.claim.metadata.uid: use.claim for use in uses}
    return [(Kind.NODES, n) for key, n in places if n and f"device:{key}" in batch.topics]


def _load(batch: Batch, keys: list[str]) -> list[Pool]:
    """Those that still have a slice or a holder."""
    here = {"cluster": batch.cluster, "pool__in": keys}
    slices: defaultdict[str, list[dra.ResourceSlice]] = defaultdict(list)
    for row in models.ResourceSlice.objects.filter(**here).order_by("name"):
        slices[row.pool].append(row.parsed)
    claims: defaultdict[str, list[dra.ResourceClaim]] = defaultdict(list)
    allocated = models.Allocation.objects.filter(**here).values("claim_id")
    for claim in models.ResourceClaim.objects.filter(pk__in=allocated).order_by("name", "id"):
        for key in {result.pool_key for result in claim.parsed.results}:
            claims[key].append(claim.parsed)
    source = batch.cluster.sources.get(kind=Kind.SLICES)
    listed = bool(source.listed_at or source.cursor)
    pools = (Pool.join(key, slices[key], claims[key], listed=listed) for key in keys)
    return [pool for pool in pools if pool.slices or pool.uses]


def _surroundings(batch: Batch, pools: list[Pool]) -> Surroundings:
    cluster = batch.cluster
    uses = (use for pool in pools for own in pool.uses.values() for use in own)
    ids = {stable_id(cluster.name, Kind.PODS, pod.uid) for use in uses for pod in use.claim.pods}
    pods: dict[str, Pod] = {}
    for chunk in chunks(ids):
        rows = models.Pod.objects.filter(pk__in=chunk).only("uid", "body")
        pods |= {row.uid: row.parsed for row in rows}
    labels = {}
    if any(place.is_shared for pool in pools for _, place in pool.offers.values()):
        nodes = models.Node.objects.filter(cluster=cluster).only("name", "body")
        labels = {node.name: node.parsed.metadata.labels for node in nodes.iterator()}
    classes = [row.parsed for row in models.DeviceClass.objects.filter(cluster=cluster)]
    rules = SchedulingObject.objects.filter(cluster=cluster, kind=Kind.TAINT_RULES)
    return Surroundings(classes, pods, labels, [row.parsed for row in rules])


def _store_pools(
    batch: Batch, keys: list[str], pools: list[Pool], devices: dict[str, list[shapes.Device]]
) -> None:
    stored = models.Pool.objects.filter(cluster=batch.cluster, key__in=keys)
    earlier = dict(stored.values_list("key", "missing_since"))
    doubts = {p.key: earlier.get(p.key) or batch.now for p in pools if pool_findings.in_doubt(p)}
    rows = [_row(batch, pool, devices[pool.key], doubts.get(pool.key)) for pool in pools]
    if any(mirror(models.Pool, {"cluster": batch.cluster.pk, "key__in": keys}, rows)):
        batch.topics |= {"pools", "nodes"}
    pool_findings.settle(batch, keys, pools, devices, doubts)


def _pool_id(batch: Batch, key: str) -> str:
    return stable_id(batch.cluster.name, "pool", key)


def _gpu_counts(batch: Batch, pool: Pool, devices: list[shapes.Device]) -> Iterator[Row]:
    origin = _pool_id(batch, pool.key)
    for (node, model), counts in gpus.count_pool(pool, devices).items():
        yield {
            "id": stable_id(origin, node, model),
            "cluster_id": batch.cluster.pk,
            "origin": origin,
            "node_id": node and stable_id(batch.cluster.name, Kind.NODES, node),
            "source": DeviceSource.DRA.value,
            "model": model,
            **{name: float(counts[name]) for name in GPU_COUNTS},
        }


def _row(batch: Batch, pool: Pool, devices: list[shapes.Device], doubt: datetime | None) -> Row:
    return {
        "id": _pool_id(batch, pool.key),
        "cluster_id": batch.cluster.pk,
        "key": pool.key,
        "resource": pool.driver,
        "source": DeviceSource.DRA.value,
        "node": pool.node,
        "generation": _bounded(pool.generation),
        "slices": pool.slices,
        "expected_slices": _bounded(pool.expected_slices),
        "missing_since": doubt,
        **asdict(local.count(_units(devices))),
    }


def _bounded(number: int) -> int:
    return max(0, min(number, 2**63 - 1))


def _units(devices: list[shapes.Device]) -> Iterator[local.Unit]:
    for device in devices:
        held = any(seen.pod for slot in device.slots for seen in slot.sightings)
        states = [slot.state for slot in device.slots]
        yield local.Unit(device.resource, device.name, device.numa_nodes, None, states, held)
