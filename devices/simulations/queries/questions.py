"""What a simulation was asked, as it is stored."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import msgspec
from django.db.models import Count, Exists, OuterRef, Q
from msgspec.structs import replace

from devices import models
from devices.access import Viewer
from devices.errors import Ambiguous, Invalid
from devices.inventory.base import Value
from devices.inventory.events import Kind
from devices.inventory.objects import Metadata, Pod
from devices.manifests.workloads import Manifest, queued_manifests
from devices.scheduler.cluster import SHAPES
from devices.scheduler.evictions import replacement
from devices.simulations.rules.jobs import Job
from devices.simulations.rules.results import DEFRAGMENT, DRAIN
from devices.text.writing import is_storable

MAX_SUGGESTIONS = 50
# These replace a refused pod at once, and never give up.
_PERSISTENT = (
    "Deployment",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
    "LeaderWorkerSet",
)


class Question(Value, frozen=True):
    """A job's parameters. Of a manifest it keeps only what scheduling reads, and so no secret."""

    kind: str
    clusters: tuple[str, ...]
    node: str = ""
    node_selector: str = ""
    manifest: Manifest | None = None  # the first pod template
    settings: dict[str, Any] = {}
    waiting: str = ""  # the name of the waiting pod or workload that the templates were taken from
    other_manifests: tuple[Manifest, ...] = ()
    objects: tuple[dict[str, Any], ...] = ()  # claims and the like that came with them
    within: str = ""
    from_selector: str = ""
    workload: str = ""  # as `waiting`, for a workload none of whose pods waits

    @property
    def named(self) -> str:
        """The cluster's own workload that it is about; empty for a pasted manifest."""
        return self.waiting or self.workload

    @property
    def manifests(self) -> tuple[Manifest, ...]:
        return (self.manifest, *self.other_manifests) if self.manifest else ()

    @property
    def job(self) -> Job:
        objects: list[Any] = [msgspec.convert(each, SHAPES[each["kind"]]) for each in self.objects]
        return Job(self.manifests, objects, self.within, bool(self.waiting))

    @property
    def title(self) -> str:
        if self.manifest:
            verb = "Make room for" if self.kind == DEFRAGMENT else "Fit"
            return f"{verb} {Job(self.manifests).title}"
        if self.kind == DRAIN:
            return f"Drain {self.node or self.from_selector}"
        changes = (v if isinstance(v, str) and v else k for k, v in self.settings.items())
        return f"Switch to {', '.join(changes)}"


def workloads_like(viewer: Viewer, cluster: str, text: str) -> list[tuple[str, str]]:
    """`NAMESPACE/KIND/NAME` and its pods in words. Those that wait or use devices come first."""
    if not is_storable([cluster, text]):
        return []
    pods = models.Pod.objects.filter(viewer.in_namespaces(), finished=False)
    pods = pods.filter(**{"cluster__name": cluster} if cluster else {})
    for part in text.replace("/", " ").split()[:3]:
        pods = pods.filter(
            Q(namespace__icontains=part)
            | Q(owner_kind__icontains=part)
            | Q(owner_name__icontains=part)
        )
    owners = pods.values_list("cluster__name", "namespace", "owner_kind", "owner_name").annotate(
        waiting=Count("pk", filter=Q(node="")),
        running=Count("pk", filter=~Q(node="")),
        with_devices=Count("pk", filter=Q(wants_devices=True)),
    )
    first = owners.order_by("-waiting", "-with_devices", "namespace", "owner_name")
    return [
        (
            "/".join(name),
            f"{waiting:,} waiting in {where}" if waiting else f"{running:,} running in {where}",
        )
        for where, *name, waiting, running, _ in first[:MAX_SUGGESTIONS]
    ]


def stored_workload(
    viewer: Viewer, cluster: str, reference: str, field: str
) -> tuple[str, list[Manifest], bool]:
    """The cluster and pod templates of `NAME`, `NAMESPACE/NAME` or `NAMESPACE/KIND/NAME`.

    They stand for its waiting pods; or else for its newest, if a kubelet refused that; or else for
    as many again as run. The flag says whether they will come without anything being applied.
    Raises Invalid or Ambiguous.
    """
    *scope, name = (part.strip() for part in reference.lower().split("/", 2))
    namespace, wanted_kind = (*scope, "", "")[:2]
    refused = Exists(models.Rejection.objects.filter(uid=OuterRef("uid")))
    pods = models.Pod.objects.filter(viewer.in_namespaces(), Q(finished=False) | refused)
    if cluster:
        pods = pods.filter(cluster__name=cluster)
    if not namespace:  # As for kubectl, `default` comes first.
        in_default = pods.filter(Q(owner_name=name) | Q(name=name), namespace="default").exists()
        if in_default or _queued(viewer, cluster, "default", "", name, field):
            namespace = "default"
    if namespace:
        pods = pods.filter(namespace=namespace)
    owned = pods.filter(owner_name=name)
    if wanted_kind:
        owned = owned.filter(owner_kind__iexact=wanted_kind)
    if alone := wanted_kind in ("", "pod") and not owned.exists():
        owned = pods.filter(name=name)
    rows = list(owned.select_related("cluster").order_by("name"))
    waiting = [row for row in rows if not (row.node or row.finished)]
    if not rows and (queued := _queued(viewer, cluster, namespace, wanted_kind, name, field)):
        return *queued, False
    if not (waiting if field == "waiting" else rows):
        state = "is waiting for a node" if field == "waiting" else "is running or waiting"
        raise Invalid(fields={field: f"No pod or workload {reference[:320]} {state}."})
    _expect_one({(row.cluster.name, row.namespace, row.owner_kind) for row in rows}, name, field)
    kind = "Pod" if alone else rows[0].owner_kind
    newest = max(rows, key=lambda row: (row.created_at is not None, row.created_at, row.finished))
    if waiting:
        chosen, waits = waiting, True
    elif newest.finished:
        chosen, waits = [newest], newest.owner_kind in _PERSISTENT and not alone
    else:
        chosen, waits = [row for row in rows if not row.finished], False
    return rows[0].cluster.name, _templates(kind, name, [row.parsed for row in chosen]), waits


def _expect_one(owners: Collection[tuple[str, str, str]], name: str, field: str) -> None:
    """Each is a cluster, a namespace and a kind. Raises Ambiguous."""
    if len(owners) > 1:
        raise Ambiguous(
            f"Several are called {name[:320]}. Give the cluster, and NAMESPACE/KIND/NAME.",
            candidates=[f"{where}: {space}/{kind}/{name}" for where, space, kind in sorted(owners)],
            field=field,
        )


def _queued(
    viewer: Viewer, cluster: str, namespace: str, wanted_kind: str, name: str, field: str
) -> tuple[str, list[Manifest]] | None:
    """A job that Kueue keeps suspended has no pods, but its Workload has their templates."""
    rows = models.SchedulingObject.objects.filter(
        viewer.in_clusters(), kind=Kind.QUEUED, body__contains=f'"{name}"'
    )
    if cluster:
        rows = rows.filter(cluster__name=cluster)
    found: dict[tuple[str, str, str], tuple[str, list[Manifest]]] = {}
    for row in rows.select_related("cluster").order_by("id"):
        (kind, own), space = row.parsed.owner, row.parsed.metadata.namespace
        where = row.cluster.name
        named = own == name and namespace in ("", space) and wanted_kind in ("", kind.lower())
        if named and viewer.sees(row.cluster_id, space) and row.parsed.spec.pod_sets:
            found.setdefault((where, space, kind), (where, queued_manifests(row.parsed)))
    _expect_one(found, name, field)
    return next(iter(found.values()), None)


def _templates(kind: str, name: str, pods: list[Pod]) -> list[Manifest]:
    if len(pods) == 1 and not pods[0].spec.node_name:
        # It keeps its identity: it has its own claims, and may be nominated.
        own = pods[0].metadata
        metadata = Metadata(own.name, own.namespace, own.uid, labels=own.labels)
        status = type(pods[0].status)(
            resource_claim_statuses=pods[0].status.resource_claim_statuses
        )
        return [Manifest(kind, name, Pod(metadata, pods[0].spec, status), created=True)]
    alike: dict[bytes, list[Pod]] = {}
    for pod in map(replacement, pods):
        alike.setdefault(msgspec.json.encode(pod.spec), []).append(pod)
    found = []
    for own_pods in alike.values():
        times = Counter(pair for pod in own_pods for pair in pod.metadata.labels.items())
        labels = dict(pair for pair, count in times.items() if count == len(own_pods))
        first = replace(own_pods[0], metadata=replace(own_pods[0].metadata, labels=labels))
        role = first.metadata.name if len(alike) > 1 else ""
        found.append(Manifest(kind, name, first, len(own_pods), role=role, created=True))
    return found
