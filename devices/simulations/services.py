"""Starting and running simulations. They read the stored inventory, and change nothing."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from devices import models
from devices.access import Viewer
from devices.admissions.queries import manifest_in
from devices.core.jobs import services as jobs
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.fleet.queries.snapshots import named_node, snapshots, surroundings
from devices.inventory.objects import Metadata, Pod
from devices.inventory.selectors import matches, parse_selector
from devices.manifests.workloads import Manifest
from devices.models import Cluster, Job, Node
from devices.scheduler.unmodelled import Surroundings
from devices.simulations.queries import JOB_KIND, Question, simulation
from devices.simulations.rules import defragment, drain, fit, policy
from devices.simulations.rules.budgets import Budget
from devices.simulations.rules.policy import read_changes
from devices.simulations.rules.results import DEFRAGMENT, DRAIN, FIT, POLICY, Result
from devices.teams.queries import effects as quota
from devices.topology import Snapshot

MAX_REPLICAS = 1_000_000


def start(
    viewer: Viewer,
    kind: str,
    *,
    cluster: str = "",
    node: str = "",
    node_selector: str = "",
    pod: Any = None,
    workload: str = "",
    waiting: str = "",
    replicas: int | None = None,
    policy: str = "",
    scope: str = "",
    settings: Any = "",
) -> Job:
    """Any role may simulate on the clusters that it sees. Raises Invalid or Ambiguous."""
    reading = Reading(viewer)
    if kind == DEFRAGMENT and bool(pod) == bool(waiting):
        raise Invalid(fields={"pod": "Give either a manifest, or a waiting pod's name."})
    if kind == DEFRAGMENT and not (cluster or node) and len(reading.cluster_names) != 1:
        raise Invalid(fields={"cluster": "Name the cluster in which to make room."})
    if kind == FIT and pod is None:
        raise Invalid(fields={"pod": "Give the manifest to fit."})
    if kind == DRAIN and not node:
        raise Invalid(fields={"node": "Name the node to drain."})
    if node:
        cluster = reading.cluster_names[named_node(reading, cluster, node).cluster_id]
    if cluster and cluster not in reading.cluster_names.values():
        raise Invalid(fields={"cluster": f"There is no cluster {cluster[:80]}."})
    try:
        parse_selector(node_selector)
    except ValueError as error:
        raise Invalid(fields={"node_selector": f"{error}."}) from None
    manifest = None
    if kind == DEFRAGMENT and waiting:
        manifest = _waiting_pod(viewer, cluster, waiting)
    elif kind in (FIT, DEFRAGMENT):
        manifest = manifest_in("pod", pod, workload)
    clusters = (cluster,) if cluster else tuple(sorted(reading.cluster_names.values()))
    if manifest and replicas:
        manifest = replace(manifest, replicas=replicas)
    question = Question(
        kind,
        clusters,
        node,
        node_selector.strip(),
        manifest,
        read_changes(settings, policy, scope) if kind == POLICY else {},
        waiting.strip(),
    )
    only = Cluster.objects.filter(name=cluster).first()
    return jobs.submit(viewer, JOB_KIND, msgspec.to_builtins(question), only)


def _waiting_pod(viewer: Viewer, cluster: str, reference: str) -> Manifest:
    namespace, _, name = reference.strip().rpartition("/")
    pods = models.Pod.objects.filter(viewer.in_namespaces(), node="", finished=False)
    within = {"cluster__name": cluster} if cluster else {}
    row = pods.filter(namespace=namespace or "default", name=name, **within).first()
    if row is None:
        raise Invalid(fields={"waiting": f"No pod {reference[:320]} is waiting for a node."})
    metadata = Metadata(row.name, row.namespace, labels=row.parsed.metadata.labels)
    return Manifest("Pod", row.name, Pod(metadata, row.parsed.spec))


def cancel(viewer: Viewer, job_id: str) -> None:
    """Raises NotFound or Forbidden."""
    simulation(viewer, job_id)
    jobs.cancel(viewer, Job.objects.get(pk=job_id))


class Reader(Protocol):
    """Reads from a cluster what sync does not keep."""

    def budgets(self, cluster: Cluster) -> list[Budget]:
        """Raises Unavailable."""

    def namespace_rules(self, cluster: Cluster, namespace: str) -> tuple[str, ...]:
        """The ResourceQuotas and LimitRanges that it has, or may have, as phrases."""


def run(attempt: jobs.Run, reader: Reader) -> Any:
    question = msgspec.convert(attempt.job.parameters, Question)
    nodes, manifest = _Nodes(attempt, question), question.manifest
    clusters = {row.name: row for row in Cluster.objects.filter(pk__in=nodes.cluster_ids.values())}
    if gone := set(question.clusters) - clusters.keys():
        raise Invalid(f"The cluster {min(gone)} has been removed, or you no longer see it.")

    def around(name: str) -> Surroundings:
        general = manifest.unmodelled if manifest else ()
        if manifest and not question.waiting:  # A pod that exists has passed these rules.
            general += reader.namespace_rules(clusters[name], manifest.pod.metadata.namespace)
        return replace(surroundings(clusters[name].pk), general=general)

    if question.kind == DEFRAGMENT and manifest:
        (name,) = question.clusters
        names, load = [node for _, node in nodes.places], partial(nodes.load, name)
        budgets = reader.budgets(clusters[name])
        result = defragment.simulate(name, manifest, names, load, budgets, around(name))
    elif manifest:
        result = fit.simulate(manifest, nodes.chosen(), {name: around(name) for name in clusters})
        result = replace(result, quota=_quota(nodes, manifest))
    elif question.kind == DRAIN:
        result = _drain(nodes, question, around(question.clusters[0]))
    else:
        result = policy.simulate(question.settings, nodes.chosen())
    ids, viewer = nodes.cluster_ids, attempt.viewer
    return msgspec.to_builtins(result.masked(lambda name, space: viewer.sees(ids[name], space)))


class _Nodes:
    """Loads snapshots, and reports each as progress."""

    def __init__(self, attempt: jobs.Run, question: Question) -> None:
        self.viewer, self._attempt, self._question = attempt.viewer, attempt, question
        self._reading = Reading(attempt.viewer)
        known = self._reading.cluster_names.items()
        self.cluster_ids = {name: pk for pk, name in known if name in question.clusters}
        rows = Node.objects.filter(cluster__in=self.cluster_ids.values())
        if question.node and question.kind != DRAIN:
            rows = rows.filter(name=question.node)
        self.places = sorted(rows.values_list("cluster__name", "name"))
        self._done = 0

    def load(self, cluster: str, names: Sequence[str]) -> Iterator[Snapshot]:
        selector = parse_selector(self._question.node_selector)
        for snapshot in snapshots(self._reading, self.cluster_ids[cluster], names):
            self._done = min(self._done + 1, len(self.places))
            self._attempt.progress(self._done, len(self.places))
            metadata = snapshot.node.metadata
            if metadata.name == self._question.node or matches(selector, metadata.labels):
                yield snapshot

    def chosen(self) -> Iterator[tuple[str, Snapshot]]:
        for cluster, places in groupby(self.places, itemgetter(0)):
            for snapshot in self.load(cluster, [name for _, name in places]):
                yield cluster, snapshot


def _drain(nodes: _Nodes, question: Question, around: Surroundings) -> Result:
    (cluster,), name = question.clusters, question.node
    drained = next(nodes.load(cluster, [name]), None) if nodes.places else None
    if drained is None:
        raise Invalid(f"{name} has left the cluster.")
    others = [other for _, other in nodes.places if other != name]
    return drain.simulate(cluster, drained, others, partial(nodes.load, cluster), around)


def _quota(nodes: _Nodes, manifest: Manifest) -> dict[str, Any]:
    namespace, spec = manifest.pod.metadata.namespace, manifest.pod.spec
    return {
        name: effect
        for name, cluster_id in nodes.cluster_ids.items()
        if (effect := quota.effect(nodes.viewer, cluster_id, namespace, spec, manifest.replicas))
    }
