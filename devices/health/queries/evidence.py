"""Stored rows, gathered into the evidence that the health rules take. Nothing here is masked."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime

import msgspec
from django.db.models import Count, Q

from devices import models
from devices.chunks import chunks, grouped
from devices.core.reading import are_current
from devices.health.rules import counts, endings
from devices.health.rules.dcgm import Telemetry
from devices.health.rules.evidence import Hold, Memory, NodeEvidence, Unit
from devices.health.rules.guards import TAINT_KEY
from devices.history.queries.holdings import lasting_past
from devices.inventory import dra
from devices.inventory.events import Kind
from devices.inventory.slots import AgentState, DeviceSource
from devices.models.health import OUT_OF_SERVICE, ServiceState
from devices.models.observed import stable_id
from devices.repairs.rules.faults import Statement
from devices.sources.dra.pools import Pool
from devices.sources.dra.taints import BARRING, taints_of
from devices.sources.hardware import physical_id

MAX_HOLDS = 5000  # the newest, of one node

Stored = models.Device | models.FormerDevice


def scope_of(cluster: models.Cluster, node: str) -> str:
    return stable_id(cluster.name, "health", node)


def of_nodes(
    cluster: models.Cluster, memories: Mapping[str, Memory], now: datetime
) -> dict[str, NodeEvidence]:
    named = {"cluster": cluster, "name__in": list(memories)}
    there = {"cluster": cluster, "node__in": list(memories)}
    nodes = {row.name: row for row in models.Node.objects.filter(**named)}
    heartbeats = dict(models.NodeReport.objects.filter(**named).values_list("name", "heartbeat_at"))
    rows = list(
        models.Device.objects.filter(**there).exclude(source=DeviceSource.AKRI).defer("search")
    )
    devices = grouped(zip(rows, _present(cluster, rows), strict=True), lambda pair: pair[0].node)
    known = {pk for m in memories.values() for ids in (m.absent, *m.roster.values()) for pk in ids}
    gone = [
        row
        for ids in chunks(known - {row.pk for row in rows})
        for row in models.FormerDevice.objects.filter(pk__in=ids)
    ]
    former = grouped(zip(gone, units_of(gone), strict=True), lambda pair: pair[0].node)
    with_akri = models.Attachment.objects.filter(**there, device__source=DeviceSource.AKRI)
    akri = set(with_akri.values_list("node", flat=True))
    start = now - endings.LOOK_BACK
    failed = Q(crashed=True, until__gt=start) | Q(looped_at__gt=start)
    lately = models.Holding.objects.filter(failed, **there)
    crashes = dict(lately.values_list("node").annotate(Count("pod_uid", distinct=True)))
    hears_agents = are_current(cluster.pk, (Kind.REPORTS, Kind.LEASES), now)
    unsure = _unsure(cluster, memories, rows, now)
    offered: dict[str, bool] = {}

    def of_node(name: str) -> NodeEvidence:
        row = nodes.get(name)
        node = NodeEvidence(
            name=name,
            node=row.parsed if row else None,
            agent=AgentState(row.agent if row else AgentState.NONE),
            heartbeat_at=heartbeats.get(name),
            hears_agents=hears_agents,
            has_akri=name in akri,
            devices=tuple(unit for _, unit in devices.get(name, ())),
            former=tuple(unit for _, unit in former.get(name, ())),
            unsure=frozenset(unsure[name]),
            crashes=crashes.get(name, 0),
        )
        has = counts.present(node)
        lacking = [each for each in memories[name].counts if not has.get(each)]
        for resource in set(lacking) - offered.keys():
            others = models.NodeResource.objects.filter(resource=resource, cluster=cluster)
            offered[resource] = others.filter(healthy__gt=0).exists()
        return msgspec.structs.replace(
            node, offered_elsewhere=frozenset(filter(offered.get, lacking))
        )

    return {name: of_node(name) for name in memories}


def _unsure(
    cluster: models.Cluster,
    memories: Mapping[str, Memory],
    rows: list[models.Device],
    now: datetime,
) -> dict[str, set[str]]:
    """By node. Only a plugin's resource has a slash in its name."""
    drivers = {
        name: {r for r in m.roster | m.counts if "/" not in r} for name, m in memories.items()
    }
    if not any(drivers.values()) or not are_current(cluster.pk, (Kind.SLICES,), now):
        return drivers
    pools = models.Pool.objects.filter(cluster=cluster, key__in={row.pool for row in rows})
    partial = {pool.key for pool in pools if pool.slices != pool.expected_slices}
    unsure: dict[str, set[str]] = {name: set() for name in memories}
    for row in rows:
        unsure[row.node] |= {row.resource} if row.pool in partial else set()
    return unsure


def units_of(rows: Collection[Stored]) -> list[Unit]:
    """With their telemetry and service states, but not their health."""
    telemetry: dict[str, Telemetry] = {}
    records: dict[str, tuple[str, datetime | None]] = {}
    for ids in chunks(row.pk for row in rows):
        telemetry |= {r.pk: telemetry_in(r) for r in models.GpuTelemetry.objects.filter(pk__in=ids)}
        marked = models.ServiceRecord.objects.filter(device_id__in=ids)
        records |= {
            pk: (state, at) for pk, state, at in marked.values_list("device_id", "state", "since")
        }

    def unit(row: Stored) -> Unit:
        state, since = records.get(row.pk, ("", None))
        return Unit(
            id=row.pk,
            name=row.name,
            source=row.source,
            resource=row.resource,
            numa_nodes=tuple(row.numa_nodes),
            properties=row.properties,
            telemetry=telemetry.get(row.pk, Telemetry()),
            out_of_service=state in OUT_OF_SERVICE,
            back_at=since if state == ServiceState.BACK else None,
        )

    return [unit(row) for row in rows]


def telemetry_in(row: models.GpuTelemetry) -> Telemetry:
    return msgspec.convert(row, Telemetry, from_attributes=True)


def _present(cluster: models.Cluster, rows: list[models.Device]) -> Iterator[Unit]:
    slots: dict[str, tuple[int, int]] = {}
    for ids in chunks(row.pk for row in rows):
        own = models.Slot.objects.filter(device__in=ids).order_by().values_list("device")
        counted = own.annotate(Count("pk"), bad=Count("pk", filter=Q(healthy=False)))
        slots |= {pk: (count, bad) for pk, count, bad in counted}
    ailing = [row for row in rows if slots.get(row.pk, (0, 0))[1]]
    said: defaultdict[str, list[Statement]] = defaultdict(list)
    for row in ailing:
        if row.source == DeviceSource.PLUGIN:
            said[row.pk].append(
                Statement("Device plugin", f"It does not offer {row.name} as healthy.")
            )
    withdrawn = _add_taints(cluster, [row for row in ailing if row.pool], said)
    _add_pod_statuses(cluster, rows, said)
    for row, unit in zip(rows, units_of(rows), strict=True):
        yield msgspec.structs.replace(
            unit,
            slots=slots.get(row.pk, (1, 0))[0],
            ailments=tuple(dict.fromkeys(said.get(row.pk, ()))),
            withdrawn=row.pk in withdrawn,
        )


def _add_taints(
    cluster: models.Cluster, rows: list[models.Device], said: dict[str, list[Statement]]
) -> set[str]:
    """Returns the ids of those that no slice offers.

    A rule for a whole pool or driver is maintenance, and our own follows a fault: neither is one.
    """
    if not rows:
        return set()
    stored = models.ResourceSlice.objects.filter(cluster=cluster, pool__in={r.pool for r in rows})
    slices = grouped((row.parsed for row in stored), lambda each: each.pool)
    pools = {key: Pool.join(key, own, ()) for key, own in slices.items()}
    rules = [rule for rule in taint_rules(cluster.pk) if _singles_out(rule)]
    withdrawn = set()
    for row in rows:
        if row.pool not in pools or row.name not in pools[row.pool].offers:
            withdrawn.add(row.pk)
            continue
        offer, _ = pools[row.pool].offers[row.name]
        for taint in taints_of(pools[row.pool], offer, rules, {}):
            witness = f"Driver {row.resource}" if taint in offer.taints else "A DeviceTaintRule"
            said[row.pk].append(
                Statement(witness, f"It has the taint {taint.key}={taint.value}:{taint.effect}.")
            )
    return withdrawn


def taint_rules(cluster_id: int) -> list[dra.DeviceTaintRule]:
    rows = models.SchedulingObject.objects.filter(cluster=cluster_id, kind=Kind.TAINT_RULES)
    return [row.parsed for row in rows]


def _singles_out(rule: dra.DeviceTaintRule) -> bool:
    selector, taint = rule.spec.device_selector, rule.spec.taint
    narrow = selector is not None and bool(selector.pool and selector.device)
    return narrow and taint.effect in BARRING and taint.key != TAINT_KEY


def _add_pod_statuses(
    cluster: models.Cluster, rows: list[models.Device], said: dict[str, list[Statement]]
) -> None:
    pods = models.Pod.objects.filter(
        cluster=cluster, node__in={row.node for row in rows}, wants_devices=True, finished=False
    )
    by_id = {row.pk: row for row in rows}
    for pod in pods.filter(body__contains='"health":"Unhealthy"'):
        sightings = models.Sighting.objects.filter(pod=pod.name, pod_uid=pod.uid)
        ids = set(sightings.values_list("slot__device", flat=True))
        held = [by_id[pk] for pk in ids & by_id.keys()]
        for resource, device_id in pod.parsed.status.unhealthy_devices():
            for row in _meant(held, resource, device_id):
                said[row.pk].append(Statement("Kubelet", "Its holder's status calls it Unhealthy."))


def _meant(held: Iterable[models.Device], resource: str, device_id: str) -> list[models.Device]:
    """DRA's id is `driver/pool/device`, or else a CDI name of the driver's own choosing."""
    if not resource.startswith("claim:"):
        return [r for r in held if (r.resource, r.name) == (resource, physical_id(device_id))]
    claimed = [row for row in held if row.pool]
    endings = ("={}", "-{}")
    named = [r for r in claimed if r.key == device_id] or [
        r for r in claimed if device_id.endswith(tuple(each.format(r.name) for each in endings))
    ]
    return named or (claimed if len(claimed) == 1 else [])


def history(cluster: models.Cluster, node: NodeEvidence, since: datetime) -> list[Hold]:
    """Oldest first."""
    where = Q(node=node.name) if node.name else Q(place__in=[unit.id for unit in node.devices])
    held = models.Holding.objects.filter(where, lasting_past(since), cluster=cluster)
    rows = list(held.exclude(pod="").exclude(slot_id="").order_by("-since", "-id")[:MAX_HOLDS])
    owners: dict[str, str] = {}
    for ids in chunks(
        {stable_id(cluster.name, Kind.PODS, r.pod_uid) for r in rows if not r.workload}
    ):
        living = models.Pod.objects.filter(pk__in=ids).values_list(
            "uid", "owner_kind", "owner_name"
        )
        owners |= {uid: f"{kind}/{name}" for uid, kind, name in living}
    owned = models.NamespaceOwner.objects.filter(
        cluster=cluster, name__in={r.namespace for r in rows}
    )
    teams = dict(owned.values_list("name", "team__name"))
    return [
        Hold(
            device_id=row.place,
            namespace=row.namespace,
            pod=row.pod,
            uid=row.pod_uid,
            workload=row.workload or owners.get(row.pod_uid, ""),
            team=teams.get(row.namespace, ""),
            since=row.since,
            until=row.until,
            ending=row.ending,
            crashed=row.crashed or looped,
            looped=looped,
        )
        for row in reversed(rows)
        for looped in [row.looped_at is not None and row.looped_at > since]
    ]
