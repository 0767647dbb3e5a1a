"""Simulations. Whoever has the link, and a role in each cluster that one covers, may read it."""

from collections import Counter
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from devices import models, topology
from devices.access import Viewer
from devices.admissions.queries import with_destinations
from devices.core.jobs.queries import JOBS, Job
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.errors import NotFound
from devices.fleet.queries.snapshots import snapshots
from devices.manifests.workloads import as_object
from devices.scheduler.reasons import KUBELET, TOTALS
from devices.simulations.queries.questions import Question
from devices.simulations.rules import fit, policy
from devices.simulations.rules.results import DEFRAGMENT, DRAIN, Placed, Result, placed
from devices.text.writing import as_yaml
from devices.topology import Verdict

JOB_KIND = "simulation"
RECENT = 10
MAX_DRAWN = 32


class Simulation(Job, frozen=True):
    """`kind` is fit, drain, policy or defragment. `result` is null until `state` is done."""

    title: str
    url: str
    page: str
    result: Result | None


class Drawing(Row, frozen=True):
    """What a simulation puts on one node."""

    placements: list[tuple[str, Placed]]  # each with a label
    verdict: Verdict | None = None
    afresh: bool = False  # the placements take the place of what the node holds


def simulation(viewer: Viewer, job_id: str) -> tuple[Simulation, Question]:
    """Raises NotFound."""
    reading = Reading(viewer)
    job = models.Job.objects.filter(pk=job_id, kind=JOB_KIND).first()
    question = msgspec.convert(job.parameters, Question) if job else None
    ids = {name: pk for pk, name in reading.cluster_names.items()}
    if not (job and question and ids.keys() >= set(question.clusters)):
        raise NotFound("There is no such simulation, or it covers a cluster that you cannot see.")
    namespace = question.manifest.pod.metadata.namespace if question.manifest else ""
    # Its title, summary and reasons all tell of that workload.
    if question.named and not all(viewer.sees(ids[name], namespace) for name in question.clusters):
        raise NotFound("That simulation is of a workload in a namespace that you cannot see.")
    result = None
    if job.result is not None:
        result = msgspec.convert(job.result, Result)
        result = result.masked(lambda cluster, namespace: viewer.sees(ids[cluster], namespace))
        result = result.naming_holders()
        quota = {name: of for name, of in result.quota.items() if viewer.sees(ids[name], namespace)}
        seen = _sees_manifest(reading, job.author, question)
        result = replace(result if seen else result.for_outsiders(), quota=quota)
    return _describe(reading, job, question, result), question


def asked(viewer: Viewer, job_id: str) -> dict[str, Any]:
    """The fields that would start it again. A manifest is for its author and its namespace."""
    shown, question = simulation(viewer, job_id)
    fields: dict[str, Any] = {
        "cluster": question.clusters[0] if len(question.clusters) == 1 else "",
        "node": question.node,
        "node_selector": question.node_selector,
        "settings": as_yaml(question.settings) if question.settings else "",
    }
    fields |= {"within": question.within, "from_selector": question.from_selector}
    if question.named:
        fields |= {"workload": question.named}
        if not (question.waiting or question.other_manifests):
            fields["replicas"] = question.job.pods
    elif question.manifest and _sees_manifest(Reading(viewer), shown.author, question):
        documents = (*map(as_object, question.manifests), *question.objects)
        fields |= {"pod": as_yaml(*documents), "within": question.job.topology_key}
        if question.manifest.kind == "Pod" and not question.other_manifests:
            fields["replicas"] = question.manifest.replicas
    return fields


def _sees_manifest(reading: Reading, author: str, question: Question) -> bool:
    viewer = reading.viewer
    return author == viewer.name or all(
        viewer.sees(cluster_id, each.pod.metadata.namespace)
        for cluster_id, name in reading.cluster_names.items()
        if name in question.clusters
        for each in question.manifests
    )


def recent_simulations(viewer: Viewer) -> list[Simulation]:
    """The viewer's own, without their results."""
    reading = Reading(viewer)
    own = (
        JOBS.visible(reading).filter(kind=JOB_KIND, author=viewer.name).defer(None).defer("result")
    )
    return [
        _describe(reading, job, msgspec.convert(job.parameters, Question), None)
        for job in own.order_by("-created_at")[:RECENT]
    ]


def drawing(viewer: Viewer, question: Question, result: Result, cluster: str, node: str) -> Drawing:
    """Moves are drawn as they were stored; a fit's and a policy's are worked out afresh."""
    if question.kind in (DRAIN, DEFRAGMENT):
        stored = [("this pod", each.node, each.placed) for each in result.nodes]
        if len(result.roles) > 1 and result.placements:
            stored = [(label, node, given) for label, given in _by_role(result, cluster, node)]
        stored += [(each.pod.name or "a pod", each.node, each.placed) for each in result.pods]
        return Drawing([(label, given) for label, on, given in stored if given and on == node])
    job = Drawing(_by_role(result, cluster, node) if result.fits else [])
    claims = any(each.pod.spec.resource_claims for each in question.manifests)
    if question.other_manifests or claims or (job.placements and question.job.pods > 1):
        return job
    reading = Reading(viewer)
    cluster_id = next(pk for pk, name in reading.cluster_names.items() if name == cluster)
    snapshot = next(snapshots(reading, cluster_id, [node]), None)
    if snapshot is None:
        return Drawing([])
    if manifest := question.manifest:
        judged = next(
            (each for each in result.nodes if (each.cluster, each.node) == (cluster, node)), None
        )
        if (
            judged is None
            or judged.verdict == topology.UNKNOWN
            or judged.check not in ("", TOTALS, KUBELET)
        ):
            return Drawing([])
        verdict = topology.explain(topology.admit(snapshot, manifest.pod))
        # The node has changed since, or more than the manifest decided: a LimitRange, say, or DRA.
        if verdict.verdict != judged.verdict:
            return job
        verdict = with_destinations(reading, cluster_id, node, verdict).offered()
        replicas = fit.replicas_on(snapshot, manifest.pod, min(judged.replicas or 0, MAX_DRAWN))
        return Drawing(
            [(f"replica {n}", placed(each)) for n, each in enumerate(replicas, start=1)],
            verdict.masked(lambda namespace: viewer.sees(cluster_id, namespace)),
        )
    placements = [
        (of.name if viewer.sees(cluster_id, of.namespace) else "a pod", placed(each))
        for each in policy.readmitted(snapshot, question.settings)
        if each.grants
        for of in [each.pod.metadata]
    ]
    return Drawing(placements, afresh=not snapshot.missing)


def _by_role(result: Result, cluster: str, node: str) -> list[tuple[str, Placed]]:
    """A job's pods on one node, each with its role and its number in that role."""
    seen, found = Counter[str](), []
    for each in result.placements:
        seen[each.role] += 1
        if (each.cluster, each.node) == (cluster, node):
            found.append((f"{each.role} {seen[each.role]}", each.placed))
    return found[:MAX_DRAWN]


def _describe(
    reading: Reading, job: models.Job, question: Question, result: Result | None
) -> Simulation:
    (row,) = JOBS.describe(reading, [job])
    return Simulation(
        **asdict(replace(row, kind=question.kind)),
        title=question.title,
        url=f"/api/v1/simulations/{job.pk}/",
        page=f"/simulate/{job.pk}/",
        result=result,
    )
