"""Findings about DRA pools: double allocation, vanished devices, and missing slices."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

from devices.core.batch import Batch
from devices.core.bulk import upsert
from devices.findings import services as findings
from devices.findings.rules import USUAL, FindingKind, Found
from devices.findings.services import SEVERAL_NAMESPACES
from devices.inventory.events import Kind
from devices.inventory.slots import Device, SlotState
from devices.models import Outdated
from devices.models.observed import stable_id
from devices.repairs.rules.faults import Statement
from devices.sources.dra.pools import Pool, Use
from devices.text.wording import few

ORIGIN = "dra"
# A driver rewrites a pool one slice at a time, and slices and claims arrive on separate watches.
SETTLING = timedelta(seconds=5)
MAX_STATEMENTS = 20


def in_doubt(pool: Pool) -> bool:
    return not pool.complete or any(map(pool.has_lost, pool.uses))


def settle(
    batch: Batch,
    keys: list[str],
    pools: list[Pool],
    devices: dict[str, list[Device]],
    doubts: dict[str, datetime],
) -> None:
    """`devices` are by pool, and `doubts` say since when each pool has been `in_doubt`."""
    cluster = batch.cluster
    early = {key: since + SETTLING for key, since in doubts.items() if since + SETTLING > batch.now}
    found: list[Found] = []
    for pool in pools:
        settled = pool.key not in early
        if settled and not pool.complete:
            found.append(_incomplete(pool))
        for device in devices[pool.key]:
            if device.name in pool.uses:
                found += _of_device(cluster.name, pool, device, settled=settled)
    batch.topics |= findings.settle(cluster.pk, ORIGIN, keys, found)
    again = [
        {"id": stable_id(cluster.name, "doubt", key), "name": key, "since": at}
        for key, at in early.items()
    ]
    upsert(Outdated, again, cluster_id=cluster.pk, kind=Kind.SLICES.value)


def _incomplete(pool: Pool) -> Found:
    has = f"{pool.slices} of its {pool.expected_slices} ResourceSlices"
    return Found(
        scope=pool.key,
        kind=FindingKind.INCOMPLETE_POOL,
        subject=pool.key,
        message=f"Pool {pool.key} has {has}, so some of its devices may not be listed.",
        names={"driver": pool.driver},
        evidence={"statements": [Statement("API server", f"Generation {pool.generation}: {has}.")]},
        node=pool.node,
    )


def _of_device(cluster: str, pool: Pool, device: Device, *, settled: bool) -> Iterator[Found]:
    uses = pool.uses[device.name]
    claims = few(sorted({_name(use) for use in uses}))
    found = partial(_found, cluster, device, uses)
    if any(slot.state == SlotState.CONFLICT for slot in device.slots):
        shares = all(use.result.share_id for use in uses)
        fault = "is shared beyond its capacity by" if shares else "is allocated at once to"
        yield found(
            FindingKind.DOUBLE_ALLOCATION,
            f"{device.name} of pool {pool.key} {fault} claims {claims}.",
        )
    if settled and pool.has_lost(device.name):
        yield found(
            FindingKind.VANISHED,
            f"{device.name} is allocated to {claims}, but pool {pool.key} no longer has it.",
            "allocated",
            driver=pool.driver,
        )


def _found(
    cluster: str,
    device: Device,
    uses: list[Use],
    kind: FindingKind,
    message: str,
    case: str = USUAL,
    **names: str,
) -> Found:
    namespaces = {use.claim.metadata.namespace for use in uses}
    shown = uses[:MAX_STATEMENTS]
    pods = [
        {"namespace": use.claim.metadata.namespace, "name": pod.name}
        for use in shown
        for pod in use.claim.pods[:MAX_STATEMENTS]
    ]
    return Found(
        scope=device.pool,
        key=device.name,
        kind=kind,
        subject=device.name,
        message=message,
        case=case,
        names=names,
        evidence={
            "statements": [_statement(use) for use in shown],
            "pods": pods,
            "resource": device.resource,
        },
        namespace=SEVERAL_NAMESPACES if len(namespaces) > 1 else min(namespaces),
        harms=tuple(sorted(namespaces)),
        node="" if device.shared else "".join(device.nodes),
        device_id=stable_id(cluster, device.source, device.key),
    )


def _name(use: Use) -> str:
    return f"{use.claim.metadata.namespace}/{use.claim.metadata.name}"


def _statement(use: Use) -> Statement:
    share = few(f"{amount} {name}" for name, amount in use.result.consumed_capacity.items())
    users = few(each.name for each in use.claim.status.reserved_for) or "no pod"
    has = f"{share} of {use.result.device}" if share else use.result.device
    return Statement(f"ResourceClaim {_name(use)}", f"Has {has}, reserved for {users}.")
