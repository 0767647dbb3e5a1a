"""The inventory as a binding needs it. Unmasked: callers check the viewer's role first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from devices import models
from devices.bindings.rules.controller import Controller, template_path
from devices.bindings.rules.fields import nest
from devices.bindings.rules.intent import Choice, Intent, Pin, Reference, RoleKind, Target
from devices.bindings.rules.pins import pin_for
from devices.bindings.rules.status import Member
from devices.core.listing import MAX_CANDIDATES
from devices.core.paging import paginate
from devices.errors import Ambiguous, Invalid
from devices.fleet.queries.slots import nodes_of, offering, reached_from
from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.objects import Metadata
from devices.inventory.selectors import Requirement, matches, parse_selector
from devices.inventory.slots import Witness
from devices.sources.dra.pools import Pool

MAX_SIBLINGS = 500
NODES_AT_ONCE = 100


class _Labelled(msgspec.Struct):
    metadata: Metadata


_labelled = msgspec.json.Decoder(_Labelled).decode


def choose(cluster: models.Cluster, role: str, wanted: Reference) -> Choice:
    """Raises Invalid or Ambiguous, for the role's field."""
    field = f"roles.{role}"
    if wanted.configuration:
        if choice := _configuration(cluster.pk, role, wanted.configuration):
            return choice
        why = f"Cluster {cluster.name} has no Configuration {wanted.configuration}."
        raise Invalid(fields={field: why})
    device = device_named(cluster, wanted, field)
    try:
        pin = _pin(device) if device.pool else None
    except ValueError as error:
        raise Invalid(fields={field: f"{device.name} cannot be bound: {error}."}) from None
    (choice,) = _choices(role, [device])
    siblings = _like(cluster.pk, choice).order_by("order").values_list("name", flat=True)
    return msgspec.structs.replace(choice, siblings=tuple(siblings[:MAX_SIBLINGS]), pin=pin)


def _pin(device: models.Device) -> Pin:
    """Raises ValueError."""
    here = {"cluster": device.cluster_id}
    slices = [row.parsed for row in models.ResourceSlice.objects.filter(**here, pool=device.pool)]
    offers = Pool.join(device.pool, slices, []).offers
    if device.name not in offers:
        raise ValueError("its driver no longer offers it")
    rivals = models.Device.objects.filter(**here, resource=device.resource).exclude(pk=device.pk)
    if device.node:
        rivals = rivals.filter(Q(node=device.node) | Q(shared=True))
    properties = list(rivals.values_list("properties", flat=True))
    classes = [row.parsed for row in models.DeviceClass.objects.filter(**here)]
    return pin_for(offers[device.name][0], device.resource, properties, classes)


def device_named(cluster: models.Cluster, wanted: Reference, field: str) -> models.Device:
    named = models.Device.objects.filter(
        Q(name=wanted.device, cluster=cluster) | Q(pk=wanted.device)
    )
    if wanted.node:
        named = named.filter(pk__in=reached_from(wanted.node))
    if wanted.resource:
        named = named.filter(offering(wanted.resource))
    found = [device for device in named[:MAX_CANDIDATES] if device.cluster_id == cluster.pk]
    if not found:
        raise Invalid(fields={field: f"Cluster {cluster.name} has no device {wanted.device}."})
    if len(found) > 1:
        why = f"Several devices are named {wanted.device}. Give the id, or the node too."
        raise Ambiguous(why, candidates=sorted(device.pk for device in found), field=field)
    return found[0]


def as_now(cluster_id: int, choice: Choice) -> Choice | None:
    """None if it has vanished."""
    if not choice.device_id:
        return _configuration(cluster_id, choice.role, choice.name)
    same = models.Device.objects.filter(pk=choice.device_id)
    found = _choices(choice.role, (each for each in same if each.cluster_id == cluster_id))
    pinned = choice.pin.attribute if choice.pin else ""
    # Another GPU may have taken a DRA device's name.
    if not found or found[0].properties.get(pinned) != choice.properties.get(pinned):
        return None
    return msgspec.structs.replace(found[0], siblings=choice.siblings, pin=choice.pin)


def plugin_resources(cluster_id: int, node: str, names: Iterable[str]) -> dict[str, str]:
    """The resources of a node's plugin devices, by name, for the names that only one has."""
    devices = models.Device.objects.filter(pk__in=reached_from(node), name__in=list(names))
    found = [d for d in devices if (d.cluster_id, d.source) == (cluster_id, RoleKind.PLUGIN)]
    counts = Counter(device.name for device in found)
    return {device.name: device.resource for device in found if counts[device.name] == 1}


def newcomers(cluster_id: int, gone: Choice) -> list[Choice]:
    """The devices that could have taken its place."""
    if len(gone.siblings) >= MAX_SIBLINGS or not gone.device_id:
        return []  # Old ones could not be told from new ones.
    fresh = _like(cluster_id, gone).exclude(name__in=gone.siblings)
    return _choices(gone.role, fresh[:MAX_SIBLINGS])


def is_unhealthy(choice: Choice) -> bool:
    health = set(models.Slot.objects.filter(device=choice.device_id).values_list("healthy"))
    return health == {(False,)}


def held_by_others(choice: Choice, pods: QuerySet[models.Pod]) -> int:
    """How many of a device's slots are held, and not by these pods."""
    sightings = models.Sighting.objects.filter(slot__device=choice.device_id)
    slots = sightings.order_by().values("slot").distinct()
    own = slots.filter(pod_uid__in=pods.values("uid")).count()
    if choice.kind == RoleKind.AKRI:  # Without an agent a booking names no pod, but a request does.
        own = max(own, pods.filter(phase="Running", requests__has_key=choice.resource).count())
    return max(slots.count() - own, 0)


def _like(cluster_id: int, choice: Choice) -> QuerySet[models.Device]:
    beside = models.Attachment.objects.filter(cluster=cluster_id, node__in=choice.nodes[:20])
    field = "configuration" if choice.configuration else "resource"
    # Asked of each in turn: SQLite would otherwise read every device of the Configuration.
    alike = models.Device.objects.filter(pk=OuterRef("device"), **{field: getattr(choice, field)})
    return models.Device.objects.filter(pk__in=beside.filter(Exists(alike)).values("device_id"))


def _choices(role: str, devices: Iterable[models.Device]) -> list[Choice]:
    by_id = {device.pk: device for device in devices}
    nodes = nodes_of(set(by_id))
    slots = models.Slot.objects.filter(device__in=list(by_id)).order_by()
    capacities = dict(slots.values_list("device").annotate(Count("pk")))
    return [
        Choice(
            role=role,
            kind=RoleKind(device.source),
            name=device.name,
            resource=device.resource,
            device_id=device_id,
            configuration=device.configuration,
            nodes=tuple(nodes.get(device_id, ())),
            shared=device.shared,
            capacity=1 if device.pool else capacities.get(device_id, 0),
            properties=device.properties,
        )
        for device_id, device in by_id.items()
    ]


def _configuration(cluster_id: int, role: str, name: str) -> Choice | None:
    # Resource names carry no namespace, so equally named Configurations are one to a pod.
    row = models.DeviceConfiguration.objects.filter(cluster=cluster_id, name=name).first()
    if row is None:
        return None
    properties = row.parsed.spec.broker_properties or {}
    resource = RESOURCE_PREFIX + name
    return Choice(role, RoleKind.CONFIGURATION, name, resource, "", name, properties=properties)


def eligible_nodes(
    cluster_id: int, selector: str, choices: Sequence[Choice], most: int
) -> list[str]:
    """The first nodes that match the selector and reach every device. Raises ValueError."""
    nodes = models.Node.objects.filter(cluster=cluster_id)
    for choice in choices:
        reaching = models.Attachment.objects.filter(device=choice.device_id)
        if not choice.device_id:
            of_it = {"device__configuration": choice.name, "device__cluster": cluster_id}
            reaching = models.Attachment.objects.filter(**of_it)
        nodes = nodes.filter(name__in=reaching.values("node"))
    return list(islice(_selected(nodes, parse_selector(selector)), most))


def _selected(nodes: QuerySet[models.Node], selector: Sequence[Requirement]) -> Iterator[str]:
    # The database rules out most nodes by their text, so that few need decoding. The opening
    # quote is left out, as a search that starts with so common a character takes thrice as long.
    for term in selector[:5]:
        if term.operator == "In" and len(term.values) <= 20:
            pairs = (("body__contains", f'{term.key}":"{value}"') for value in term.values)
            nodes = nodes.filter(Q(*pairs, _connector=Q.OR))
        elif term.operator not in ("NotIn", "DoesNotExist"):
            nodes = nodes.filter(body__contains=f'{term.key}":')
    cursor: str | None = ""
    while cursor is not None:
        page = paginate(
            nodes.values_list("name", "body", named=True), ["name"], cursor, NODES_AT_ONCE
        )
        for name, body in page.results:
            if matches(selector, _labelled(body).metadata.labels):
                yield name
        cursor = page.next


def pods_of(cluster_id: int, namespace: str, workload: Target) -> QuerySet[models.Pod]:
    pods = models.Pod.objects.filter(cluster=cluster_id, namespace=namespace)
    if workload.kind == "CronJob":  # It names each Job after itself and the minute it was due.
        job = rf"^{re.escape(workload.name)}-[0-9]{{8,}}$"
        return pods.filter(owner_kind="Job", owner_name__regex=job).order_by("created_at")
    own = Q(owner_kind=workload.kind, owner_name=workload.name)
    if workload.kind == "StatefulSet":  # If it is part of a LeaderWorkerSet, its pods count there.
        own |= Q(owner_kind="LeaderWorkerSet", name__regex=rf"^{re.escape(workload.name)}-[0-9]+$")
    return pods.filter(own).order_by("created_at")


def members_of(cluster_id: int, namespace: str, intent: Intent) -> list[Member]:
    pods = pods_of(cluster_id, namespace, intent.workload)
    holds: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    sightings = models.Sighting.objects.filter(
        ~Q(witness=Witness.AKRI), pod__in=pods.values("name"), pod_uid__in=pods.values("uid")
    )
    held = sightings.values_list("pod_uid", "slot__device__resource", "slot__device__name")
    for uid, resource, device in held:
        holds[uid].setdefault(resource, []).append(device)
    hosts = models.Node.objects.filter(cluster=cluster_id, name__in=pods.values("node"))
    selector = parse_selector(intent.node_selector)
    unselected = {
        name
        for name, body in (hosts.values_list("name", "body") if selector else ())
        if not matches(selector, _labelled(body).metadata.labels)
    }
    return [Member(pod.parsed, holds.get(pod.uid), pod.node not in unselected) for pod in pods]


def inferred_controller(cluster_id: int, namespace: str, workload: Target) -> Controller | None:
    """What its newest pod tells of a workload."""
    newest = pods_of(cluster_id, namespace, workload).last()
    if newest is None:
        return None
    template = msgspec.json.decode(newest.body)
    template["spec"].pop("nodeName", None)
    if workload.kind == "DaemonSet":  # Its controller has put the pod's own node there.
        template["spec"].pop("affinity", None)
    head = {"kind": workload.kind, "metadata": {"name": workload.name, "namespace": namespace}}
    return Controller(nest({template_path(workload.kind): template}, head), inferred=True)
