"""Starting and running simulations. They read the stored inventory, and change nothing."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from devices.access import Viewer
from devices.access.teams import owning_teams_in
from devices.core.jobs import services as jobs
from devices.core.jobs.turns import Pacer
from devices.core.reading import Reading
from devices.errors import Invalid, Unavailable
from devices.fleet.queries.scheduling import Progress, stored_cluster
from devices.fleet.queries.snapshots import named_node, snapshots
from devices.inventory.selectors import matches, parse_selector
from devices.models import Cluster, Job, Node
from devices.scheduler import cluster as scheduler
from devices.simulations.queries.questions import Question, stored_workload
from devices.simulations.queries.results import JOB_KIND, simulation
from devices.simulations.rules import defragment, drain, fit, policy
from devices.simulations.rules.budgets import Budget
from devices.simulations.rules.jobs import job_in, label_key
from devices.simulations.rules.policy import read_changes
from devices.simulations.rules.results import DEFRAGMENT, DRAIN, FIT, POLICY, Result
from devices.teams.queries import effects as quota
from devices.text.writing import is_storable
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
    within: str = "",
    from_selector: str = "",
    settings: Any = "",
) -> Job:
    """Any role may simulate on the clusters that it sees. Raises Invalid or Ambiguous."""
    reading = Reading(viewer)
    if kind == DRAIN and bool(node) == bool(from_selector.strip()):
        raise Invalid(fields={"node": "Name either the node to drain, or a selector for several."})
    if node:
        cluster = reading.cluster_names[named_node(reading, cluster, node).cluster_id]
    if cluster and cluster not in reading.cluster_names.values():
        raise Invalid(fields={"cluster": f"There is no cluster {cluster[:80]}."})
    for field, text in ("node_selector", node_selector), ("from_selector", from_selector):
        try:
            parse_selector(text)
        except ValueError as error:
            raise Invalid(fields={field: f"{error}."}) from None
    try:
        within = label_key(within)
    except Invalid as error:
        raise Invalid(fields={"within": error.detail}) from None

    question = Question(kind, (), node, node_selector.strip(), from_selector=from_selector.strip())
    if kind in (FIT, DEFRAGMENT):
        question, cluster = _with_pods(viewer, question, cluster, pod, workload, waiting)
        question = replace(_scaled(question, replicas), within=within)
    elif kind == POLICY:
        question = replace(question, settings=read_changes(settings, policy, scope))
    clusters = (cluster,) if cluster else tuple(sorted(reading.cluster_names.values()))
    if kind in (DRAIN, DEFRAGMENT) and len(clusters) != 1:
        raise Invalid(fields={"cluster": "Name the cluster."})
    only = Cluster.objects.filter(name=cluster).first()
    return jobs.submit(
        viewer, JOB_KIND, msgspec.to_builtins(replace(question, clusters=clusters)), only
    )


def _with_pods(
    viewer: Viewer, question: Question, cluster: str, pod: Any, workload: str, waiting: str
) -> tuple[Question, str]:
    """From a manifest, or else from the workload that is named, whose cluster it then returns."""
    if bool(pod) == bool(waiting or (workload and not pod)):
        raise Invalid(fields={"pod": "Give either a manifest, or a workload's NAMESPACE/NAME."})
    if pod:
        try:
            job = job_in(pod, workload)
            first, *others = job.manifests
            kept = [{"kind": type(each).__name__} | _plain(each) for each in job.objects]
        except Invalid as error:
            raise Invalid(fields={"pod": error.detail}) from None
        question = replace(question, objects=tuple(kept))
    else:
        field, name = ("waiting", waiting) if waiting else ("workload", workload)
        cluster, (first, *others), waits = stored_workload(viewer, cluster, name, field)
        if "/" not in name:  # So that it means the same workload when it is run again.
            name = f"{first.pod.metadata.namespace}/{name.strip()}"
        question = (
            replace(question, waiting=name.strip())
            if waits
            else replace(question, workload=name.strip())
        )
    return replace(question, manifest=first, other_manifests=tuple(others)), cluster


def _plain(whole: Any) -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(whole))
    if not is_storable(plain):
        raise Invalid("It contains a NUL, or is not valid Unicode.")
    return plain


def _scaled(question: Question, replicas: int | None) -> Question:
    if not (replicas and question.manifest):
        return question
    if question.other_manifests:
        raise Invalid(
            fields={"replicas": "The manifest has several pod templates. Edit their counts in it."}
        )
    if question.waiting and replicas != question.manifest.replicas:
        problem = "That counts the pods that wait. For another number, give a manifest."
        raise Invalid(fields={"replicas": problem})
    return replace(question, manifest=replace(question.manifest, replicas=replicas))


def cancel(viewer: Viewer, job_id: str) -> None:
    """Raises NotFound or Forbidden."""
    simulation(viewer, job_id)
    jobs.cancel(viewer, Job.objects.get(pk=job_id))


def run(attempt: jobs.Run, read_budgets: Callable[[Cluster], list[Budget]]) -> Any:
    """`read_budgets` raises Unavailable."""
    question, viewer = msgspec.convert(attempt.job.parameters, Question), attempt.viewer
    reading, pacer = Reading(viewer), Pacer(attempt)
    ids = {name: pk for pk, name in reading.cluster_names.items() if name in question.clusters}
    if gone := set(question.clusters) - ids.keys():
        raise Invalid(f"The cluster {min(gone)} has been removed, or you no longer see it.")
    if question.kind == POLICY:
        result = policy.simulate(
            question.settings, _snapshots(reading, question, ids, pacer.progress)
        )
    elif question.kind == FIT:
        clusters = {name: _cluster(reading, pk, pacer) for name, pk in sorted(ids.items())}
        chosen = {name: (each, _chosen(question, each)) for name, each in clusters.items()}
        result = replace(fit.simulate(question.job, chosen), quota=_quota(viewer, question, ids))
    else:
        row = Cluster.objects.get(pk=ids[question.clusters[0]])
        cluster = _cluster(reading, row.pk, pacer)
        if question.kind == DEFRAGMENT:
            nodes = _chosen(question, cluster)
            result = defragment.simulate(row.name, question.job, cluster, nodes, read_budgets(row))
        else:
            result = _drain(question, row, cluster, read_budgets)
    return msgspec.to_builtins(result.masked(lambda name, space: viewer.sees(ids[name], space)))


def _cluster(reading: Reading, cluster_id: int, pacer: Pacer) -> scheduler.Cluster:
    """A pasted manifest may name any namespace, including those that its author cannot see."""
    cluster = stored_cluster(reading, cluster_id, pacer.progress)
    may_quote = partial(reading.viewer.sees, cluster_id)
    return dataclasses.replace(cluster, may_quote=may_quote, pause=pacer.pause)


def _chosen(question: Question, cluster: scheduler.Cluster) -> list[str]:
    if question.node:
        return [question.node] if question.node in cluster.nodes else []
    return scheduler.matching(cluster, question.node_selector)


def _snapshots(
    reading: Reading, question: Question, ids: dict[str, int], progress: Progress
) -> Iterator[tuple[str, Snapshot]]:
    rows = Node.objects.filter(
        cluster__in=ids.values(), **{"name": question.node} if question.node else {}
    )
    places, selector = (
        sorted(rows.values_list("cluster__name", "name")),
        parse_selector(question.node_selector),
    )
    loaded = (
        (cluster, snapshot)
        for cluster, own in groupby(places, itemgetter(0))
        for snapshot in snapshots(reading, ids[cluster], [name for _, name in own])
    )
    for done, (cluster, snapshot) in enumerate(loaded, start=1):
        progress(done, len(places))
        if question.node or matches(selector, snapshot.node.metadata.labels):
            yield cluster, snapshot


def _drain(
    question: Question,
    row: Cluster,
    cluster: scheduler.Cluster,
    read_budgets: Callable[[Cluster], list[Budget]],
) -> Result:
    if question.node and question.node not in cluster.nodes:
        raise Invalid(f"{question.node} has left the cluster.")
    emptied = (
        [question.node] if question.node else scheduler.matching(cluster, question.from_selector)
    )
    try:
        budgets = read_budgets(row)
    except Unavailable:
        budgets = None
    teams = owning_teams_in(row.pk)
    others = scheduler.matching(cluster, question.node_selector)
    return drain.simulate(row.name, cluster, emptied, others, budgets, teams)


def _quota(viewer: Viewer, question: Question, ids: dict[str, int]) -> dict[str, Any]:
    """The effect on the team that owns the first pod's namespace. Waiting pods count already."""
    first, *others = question.manifests
    namespace = first.pod.metadata.namespace
    beside = [(m.pod.spec, m.replicas) for m in others if m.pod.metadata.namespace == namespace]
    count = 0 if question.waiting else first.replicas
    return {
        name: effect
        for name, cluster_id in ids.items()
        if (
            effect := quota.effect(
                viewer, cluster_id, namespace, first.pod.spec, count, beside=beside
            )
        )
    }
