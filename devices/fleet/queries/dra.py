"""DRA's pools, classes and claims. Its devices are among all the others."""

from collections import defaultdict
from datetime import datetime

from django.db.models import F, Q, QuerySet

from devices import models
from devices.core.filters import ClusterFilters, Flag, Name, OneOf, Text, containing, whether
from devices.core.listing import Listing, Row
from devices.core.reading import RESTS_ON, Reading, earliest
from devices.inventory import dra
from devices.inventory.events import Kind
from devices.inventory.slots import DeviceSource
from devices.models.observed import stable_id


class Pool(Row, frozen=True):
    """A pool's newest generation. It counts whole devices; `free` is null if unknown."""

    id: str
    name: str
    driver: str
    cluster: str
    node: str | None
    generation: int
    slices: int
    expected_slices: int
    complete: bool
    total: int
    held: int
    free: int | None
    stale: bool
    last_seen: datetime | None


class DeviceClass(Row, frozen=True):
    id: str
    name: str
    cluster: str
    selectors: list[str]
    extended_resource: str | None


class ClaimedDevice(Row, frozen=True):
    """`device_id` is null for admin access to a device that is no longer offered."""

    request: str
    device_class: str
    pool: str
    device: str
    device_id: str | None
    admin_access: bool
    consumed: dict[str, str]


class ResourceClaim(Row, frozen=True):
    """`amounts` are the devices of each class that it takes from its team's quota."""

    id: str
    name: str
    namespace: str
    cluster: str
    state: dra.ResourceClaimState
    amounts: dict[str, int]
    devices: list[ClaimedDevice]
    pods: list[str]
    waiting_pods: list[str]
    stale: bool
    last_seen: datetime | None


class PoolFilters(ClusterFilters):
    driver = Text("Its driver.", field_name="resource")
    node = Text("The node that all its devices are on.")
    complete = Flag("Whether it has all its slices.", method="is_complete")
    q = Text("Words in its driver or name.", method="search")

    def is_complete(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return whether(rows, wanted, Q(slices=F("expected_slices")))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text, "key"))


class ClassFilters(ClusterFilters):
    name = Text("The class's name.")
    q = Text("Words in its name.", method="search")

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text, "name"))


class ResourceClaimFilters(ClusterFilters):
    name = Name("The claim's name.")
    namespace = Text("Its namespace.")
    state = OneOf(dra.ResourceClaimState, "`allocated` has devices, but is reserved for no pod.")
    device = Text("The id of a device that it has.", method="of_device")
    pod = Text("A pod that uses it, or waits for it.", method="of_pod")
    q = Text("Words in its namespace or name.", method="search")

    def of_pod(self, rows: QuerySet, _: str, name: str) -> QuerySet:
        pods = models.Pod.objects.filter(name=name).values_list("cluster", "namespace", "claims")
        own = (Q(cluster=pk, namespace=space, name__in=names.split()) for pk, space, names in pods)
        return rows.filter(Q(Q(pk__in=[]), *own, _connector=Q.OR))

    def of_device(self, rows: QuerySet, _: str, device_id: str) -> QuerySet:
        allocations = models.Allocation.objects.filter(device_id=device_id)
        return rows.filter(pk__in=allocations.values("claim_id"))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text.replace("/", " "), "namespace", "name"))


def _pool(reading: Reading, row: models.Pool) -> Pool:
    lapses = reading.lapses(row.cluster_id, RESTS_ON[DeviceSource.DRA])
    return Pool(
        id=row.pk,
        name=row.key.partition("/")[2],
        driver=row.resource,
        cluster=reading.cluster_names[row.cluster_id],
        node=row.node or None,
        generation=row.generation,
        slices=row.slices,
        expected_slices=row.expected_slices,
        complete=row.slices == row.expected_slices,
        total=row.total,
        held=row.held,
        free=None if lapses else row.free,
        stale=bool(lapses),
        last_seen=earliest(lapses),
    )


def _class(reading: Reading, row: models.DeviceClass) -> DeviceClass:
    spec, cluster = row.parsed.spec, reading.cluster_names[row.cluster_id]
    selectors = [each.cel.expression.strip() for each in spec.selectors]
    return DeviceClass(row.pk, row.name, cluster, selectors, spec.extended_resource_name or None)


def _claims(reading: Reading, rows: list[models.ResourceClaim]) -> list[ResourceClaim]:
    allocations = models.Allocation.objects.filter(claim_id__in=[row.pk for row in rows])
    devices = models.Device.objects.filter(pk__in=allocations.values("device_id"))
    listed = set(devices.values_list("pk", flat=True))

    # The scheduler reserves a claim for a pod only as it binds that pod.
    unbound = models.Pod.objects.filter(node="", finished=False).exclude(claims="")
    waiting: defaultdict[tuple[int, str, str], list[str]] = defaultdict(list)
    own = unbound.filter(namespace__in={row.namespace for row in rows}).order_by("name")
    for cluster_id, namespace, pod, names in own.values_list(
        "cluster", "namespace", "name", "claims"
    ):
        for name in names.split():
            waiting[cluster_id, namespace, name].append(pod)

    def claimed(cluster: str, claim: dra.ResourceClaim, result: dra.Result) -> ClaimedDevice:
        device_id = stable_id(cluster, DeviceSource.DRA, f"{result.pool_key}/{result.device}")
        return ClaimedDevice(
            request=result.request,
            device_class=claim.class_of(result),
            pool=result.pool_key,
            device=result.device,
            device_id=device_id if device_id in listed else None,
            admin_access=claim.only_watches(result),
            consumed={name: str(amount) for name, amount in result.consumed_capacity.items()},
        )

    def describe(row: models.ResourceClaim) -> ResourceClaim:
        claim, cluster = row.parsed, reading.cluster_names[row.cluster_id]
        lapses = reading.lapses(row.cluster_id, [Kind.RESOURCE_CLAIMS])
        return ResourceClaim(
            id=row.pk,
            name=row.name,
            namespace=row.namespace,
            cluster=cluster,
            state=claim.state,
            amounts=dict(claim.amounts()),
            devices=[claimed(cluster, claim, result) for result in claim.results],
            pods=[pod.name for pod in claim.pods],
            waiting_pods=waiting[row.cluster_id, row.namespace, row.name],
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    return [describe(row) for row in rows]


POOLS = Listing(
    noun="pool",
    row=Pool,
    filters=PoolFilters,
    order=("key", "id"),
    visible=lambda reading: models.Pool.objects.filter(reading.viewer.in_clusters()),
    describe=lambda reading, rows: [_pool(reading, row) for row in rows],
)
DEVICE_CLASSES = Listing(
    noun="DeviceClass",
    row=DeviceClass,
    filters=ClassFilters,
    order=("name", "id"),
    visible=lambda reading: models.DeviceClass.objects.filter(reading.viewer.in_clusters()),
    describe=lambda reading, rows: [_class(reading, row) for row in rows],
)
RESOURCE_CLAIMS = Listing(
    noun="ResourceClaim",
    row=ResourceClaim,
    filters=ResourceClaimFilters,
    order=("namespace", "name", "id"),
    visible=lambda reading: models.ResourceClaim.objects.filter(reading.viewer.in_namespaces()),
    describe=_claims,
)
