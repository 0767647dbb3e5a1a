"""The workloads that can be bound. They are read on demand, since sync keeps only their pods."""

from contextlib import suppress

from devices.access import Viewer, require
from devices.bindings.queries.choices import inferred_controller
from devices.bindings.rules.controller import API_VERSIONS, Controller
from devices.bindings.rules.intent import Target
from devices.core.gateway import gateway_to
from devices.core.listing import Row
from devices.errors import Invalid, Unavailable
from devices.inventory import dra
from devices.inventory.names import DNS_LABEL
from devices.models import Binding, Cluster, Pod, Role

MOST_OF_A_KIND = 200


class Bindable(Row, frozen=True):
    """`roles` are those that it declares. `binding` is the id of the one that it has."""

    kind: str
    namespace: str
    name: str
    containers: list[str]
    roles: list[str]
    managed_by: str | None
    binding: str | None


class Bindables(Row, frozen=True):
    """If not `complete`, name a namespace to see the rest."""

    results: list[Bindable]
    complete: bool


def cluster_named(viewer: Viewer, name: str) -> Cluster:
    cluster = Cluster.objects.filter(viewer.in_clusters("pk"), name=name).first()
    if cluster is None:
        raise Invalid(fields={"cluster": f"There is no cluster {name}."})
    return cluster


def read_controller(cluster: Cluster, namespace: str, workload: Target) -> Controller | None:
    """None if it does not exist. Raises Unavailable if neither the cluster nor a pod tells."""
    try:
        with gateway_to(cluster) as gateway:
            whole = gateway.workload(workload.kind, namespace, workload.name)
    except Unavailable:
        inferred = inferred_controller(cluster.pk, namespace, workload)
        if inferred is None and not cluster.demo:
            raise
        return inferred
    return Controller(whole) if whole else None


def dra_version(cluster: Cluster) -> str:
    """The one to export claim templates in: the cluster's own or, failing that, the newest."""
    with suppress(Unavailable), gateway_to(cluster) as gateway:
        if served := gateway.dra_version():
            return served
    return dra.VERSIONS[0]


def bindable(viewer: Viewer, cluster_name: str, namespace: str = "") -> Bindables:
    """In that namespace, or in all in which the viewer may bind."""
    cluster = cluster_named(viewer, cluster_name)
    if namespace and not DNS_LABEL.fullmatch(namespace):
        raise Invalid(fields={"namespace": "This is not a namespace's name."})
    namespaces = [namespace]
    if not namespace and not viewer.can(Role.OPERATOR, cluster.pk):
        own = {scope.namespace for scope in viewer.scopes}
        namespaces = sorted(each for each in own if viewer.can(Role.OPERATOR, cluster.pk, each))
    require(viewer, Role.OPERATOR, cluster.pk, namespaces[0] if namespaces else "")
    lists = _controllers(cluster, namespaces[:10])
    bindings = Binding.objects.filter(cluster=cluster)
    fields = "pk", "namespace", "workload_kind", "workload_name"
    bound = {tuple(owner): pk for pk, *owner in bindings.values_list(*fields)}
    found = [
        Bindable(
            kind=each.kind,
            namespace=each.namespace,
            name=each.name,
            containers=list(each.containers),
            roles=each.declared_roles,
            managed_by=each.managed_by or None,
            binding=bound.get((each.namespace, each.kind, each.name)),
        )
        for controllers in lists
        for each in controllers
    ]
    found.sort(key=lambda each: (not each.roles, each.namespace, each.name))
    complete = len(namespaces) <= 10 and all(len(each) < MOST_OF_A_KIND for each in lists)
    return Bindables(found, complete)


def _controllers(cluster: Cluster, namespaces: list[str]) -> list[list[Controller]]:
    with suppress(Unavailable), gateway_to(cluster) as gateway:
        return [
            [Controller(whole) for whole in gateway.workloads(kind, namespace, MOST_OF_A_KIND)]
            for namespace in namespaces
            for kind in API_VERSIONS
        ]
    pods = Pod.objects.filter(cluster=cluster, owner_kind__in=API_VERSIONS)
    if namespaces != [""]:
        pods = pods.filter(namespace__in=namespaces)
    owner = "namespace", "owner_name", "owner_kind"
    owners = pods.values_list(*owner).order_by(*owner).distinct()[:MOST_OF_A_KIND]
    inferred = (
        inferred_controller(cluster.pk, ns, Target(kind, name)) for ns, name, kind in owners
    )
    return [list(filter(None, inferred))]
