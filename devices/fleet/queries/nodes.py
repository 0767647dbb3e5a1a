"""Nodes, with their counts of each resource, in all and by NUMA node."""

from collections.abc import Callable
from datetime import datetime
from operator import attrgetter

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Sum

from devices import models
from devices.chunks import grouped
from devices.core.filters import ClusterFilters, Flag, OneOf, Text, containing, whether
from devices.core.labels import Labels
from devices.core.listing import Listing, Row
from devices.core.reading import RESTS_ON, Reading, earliest, last_heartbeats
from devices.fleet.queries.gpus import by_model, model_meant
from devices.fleet.queries.slots import free_akri_slots
from devices.inventory.events import Kind
from devices.inventory.slots import PINNED_CPUS, AgentState, DeviceSource


class Counts(Row, frozen=True):
    """Null is unknown."""

    total: int
    healthy: int
    held: int
    free: int | None


class Resource(Counts, frozen=True):
    """`stranded` is how much larger `largest_request` would be if the pods were packed."""

    reserved: int
    largest_request: int | None
    stranded: int | None
    source: DeviceSource
    model: str
    gpu_model: str


class NumaNode(Row, frozen=True):
    number: int
    cpus: int | None
    memory_bytes: int | None
    resources: dict[str, Counts]


class Node(Row, frozen=True):
    """Without an agent, `held` is what the node's unfinished pods request.

    `estimated` says that `numa_nodes` and the policy come from its NodeResourceTopology.
    `gpus` are by model, in whole GPUs.
    """

    id: str
    name: str
    cluster: str
    ready: bool
    unschedulable: bool
    kubelet_version: str
    agent: AgentState
    topology_policy: str | None
    topology_scope: str | None
    gpus: dict[str, float]
    resources: dict[str, Resource]
    numa_nodes: list[NumaNode]
    estimated: bool
    stale: bool
    last_seen: datetime | None


class NodeFilters(ClusterFilters):
    sorts = {"name": "name", "policy": "topology_policy", "stranded": "stranded"}

    name = Text("The node's name.")
    selector = Labels("Its labels, as `kubectl -l` takes them.")
    resource = Text("A resource that it has.", method="with_resource")
    model = Text("The model of one of its GPUs.", method="with_model")
    policy = Text("Its topology manager policy.", field_name="topology_policy")
    agent = OneOf(AgentState, "The state of its agent.")
    ready = Flag("Whether it is ready.")
    stranded = Flag(
        "Whether its pods' placement strands some of `resource`, or of any device.",
        method="with_stranded",
    )
    unhealthy = Flag(
        "Whether some of `resource`, or of any, is unhealthy.", method="with_unhealthy"
    )
    misaligned = Flag("Whether a pod on it is split across NUMA nodes.", method="with_misaligned")
    q = Text("Words in its name.", method="search")

    def with_resource(self, rows: QuerySet, _: str, resource: str) -> QuerySet:
        return rows.filter(Exists(_resources().filter(resource=resource)))

    def with_model(self, rows: QuerySet, _: str, model: str) -> QuerySet:
        counts = models.GpuCount.objects.filter(model=model_meant(self.reading, model))
        return rows.filter(Exists(counts.filter(node_id=OuterRef("pk"))))

    def with_stranded(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return whether(rows, wanted, Exists(self._judged().filter(stranded__gt=0)))

    def with_unhealthy(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        # An Akri slot that another node holds is offered as unhealthy.
        failing = self._counted().filter(healthy__lt=F("total")).exclude(source=DeviceSource.AKRI)
        return whether(rows, wanted, Exists(failing))

    def _counted(self) -> QuerySet[models.NodeResource]:
        named, model = (self.form.cleaned_data[name] for name in ("resource", "model"))
        if model and not named:
            name = model_meant(self.reading, model)
            of_dra = models.GpuCount.objects.filter(
                node_id=OuterRef("node"), model=name, source=DeviceSource.DRA
            )
            driver = Q(Exists(of_dra), source=DeviceSource.DRA, resource__startswith="gpu.")
            return _resources().filter(Q(gpu_model=name) | driver)
        return (
            _resources().filter(resource=named)
            if named
            else _resources().exclude(resource=PINNED_CPUS)
        )

    def _judged(self) -> QuerySet[models.NodeResource]:
        return self._counted().exclude(self.reading.out_of_reach())

    def sort_key(self, name: str) -> str | Subquery:
        if name != "stranded":
            return super().sort_key(name)
        sums = self._judged().values("node").annotate(sum=Sum("stranded")).order_by()
        return Subquery(sums.values("sum"))

    def with_misaligned(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        split = models.Assignment.objects.filter(misaligned=True).values("node")
        return whether(rows, wanted, Q(pk__in=split))

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text, "name"))


def _resources() -> QuerySet[models.NodeResource]:
    return models.NodeResource.objects.filter(node=OuterRef("pk"))


def _describe(reading: Reading, nodes: list[models.Node]) -> list[Node]:
    by_node = attrgetter("node_id")
    resources = grouped(models.NodeResource.objects.filter(node__in=nodes), by_node)
    numa_nodes = grouped(models.NumaNode.objects.filter(node__in=nodes), by_node)
    gpus = grouped(models.GpuCount.objects.filter(node_id__in=[n.pk for n in nodes]), by_node)
    silent = last_heartbeats(node.name for node in nodes if node.agent == AgentState.SILENT)
    with_akri = [
        n for n in nodes if any(r.source == DeviceSource.AKRI for r in resources.get(n.pk, []))
    ]
    unbooked = free_akri_slots(reading, [node.name for node in with_akri])

    def describe(node: models.Node) -> Node:
        lapses = reading.lapses(node.cluster_id)
        if node.agent == AgentState.SILENT:
            lapses.append(silent.get((node.cluster_id, node.name)))

        def known(source: str) -> bool:
            silent = lapses and source != DeviceSource.DRA  # which needs no agent
            return not (silent or reading.lapses(node.cluster_id, RESTS_ON[source]))

        own, zones = resources.get(node.pk, []), numa_nodes.get(node.pk, [])
        drivers = {row.resource for row in own if row.source == DeviceSource.DRA}
        beyond_dra = any(z.cpus is not None or z.resources.keys() - drivers for z in zones)
        estimated = node.agent == AgentState.NONE and beyond_dra
        doubted = lapses or (estimated and reading.lapses(node.cluster_id, [Kind.TOPOLOGIES]))

        def known_in_zone(resource: str) -> bool:
            return known(DeviceSource.DRA) if resource in drivers else not doubted

        return Node(
            id=node.pk,
            name=node.name,
            cluster=reading.cluster_names[node.cluster_id],
            ready=node.ready,
            unschedulable=node.unschedulable,
            kubelet_version=node.kubelet_version,
            agent=AgentState(node.agent),
            topology_policy=node.topology_policy or None,
            topology_scope=node.topology_scope or None,
            gpus=by_model((row.model, row.total) for row in gpus.get(node.pk, [])),
            resources={
                row.resource: _resource(
                    row, known(row.source), unbooked.get((node.cluster_id, node.name, row.resource))
                )
                for row in own
            },
            numa_nodes=[_numa_node(row, known_in_zone) for row in zones],
            estimated=estimated,
            stale=bool(lapses),
            last_seen=earliest(lapses),
        )

    return [describe(node) for node in nodes]


def _resource(row: models.NodeResource, known: bool, unbooked: int | None) -> Resource:
    """A kubelet counts a shared slot as free until it hears that another node has booked it."""
    free, largest, stranded = (row.free, row.largest_request, row.stranded) if known else [None] * 3
    if unbooked is not None:
        free, largest = (n and min(n, unbooked) for n in (free, largest))
    return Resource(
        row.total,
        row.healthy,
        row.held,
        free,
        row.reserved,
        largest,
        stranded,
        DeviceSource(row.source),
        row.model,
        row.gpu_model,
    )


def _numa_node(row: models.NumaNode, known: Callable[[str], bool]) -> NumaNode:
    resources = {
        resource: Counts(
            of["total"], of["healthy"], of["held"], of["free"] if known(resource) else None
        )
        for resource, of in sorted(row.resources.items())
    }
    return NumaNode(row.number, row.cpus, row.memory_bytes, resources)


NODES = Listing(
    noun="node",
    row=Node,
    filters=NodeFilters,
    order=("name", "cluster_id"),
    visible=lambda reading: models.Node.objects.filter(reading.viewer.in_clusters()).defer("body"),
    describe=_describe,
)
