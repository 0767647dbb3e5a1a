"""Simulations. Whoever has the link, and a role in each cluster that one covers, may read it."""

from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from devices import models, topology
from devices.access import Viewer
from devices.core.jobs.queries import JOBS, Job
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.errors import NotFound
from devices.fleet.queries.snapshots import snapshots
from devices.inventory.base import Value
from devices.manifests.workloads import Manifest, as_object
from devices.simulations.rules import fit, policy
from devices.simulations.rules.results import DEFRAGMENT, DRAIN, Placed, Result, placed
from devices.text.writing import as_yaml
from devices.topology import Verdict

JOB_KIND = "simulation"
RECENT = 10
MAX_DRAWN = 32


class Question(Value, frozen=True):
    """A job's parameters. Of a manifest it keeps only what admission reads, and so no secret."""

    kind: str
    clusters: tuple[str, ...]
    node: str = ""
    node_selector: str = ""
    manifest: Manifest | None = None
    settings: dict[str, Any] = {}
    waiting: str = ""  # the pod that `manifest` was taken from

    @property
    def title(self) -> str:
        if self.manifest:
            verb = "Make room for" if self.kind == DEFRAGMENT else "Fit"
            return f"{verb} {self.manifest.title}"
        if self.kind == DRAIN:
            return f"Drain {self.node}"
        changes = (v if isinstance(v, str) and v else k for k, v in self.settings.items())
        return f"Switch to {', '.join(changes)}"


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
    result = None
    if job.result is not None:
        result = msgspec.convert(job.result, Result)
        result = result.masked(lambda cluster, namespace: viewer.sees(ids[cluster], namespace))
        namespace = question.manifest.pod.metadata.namespace if question.manifest else ""
        quota = {name: of for name, of in result.quota.items() if viewer.sees(ids[name], namespace)}
        result = replace(result, quota=quota)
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
    if manifest := question.manifest:
        names, namespace = Reading(viewer).cluster_names, manifest.pod.metadata.namespace
        covered = (pk for pk, name in names.items() if name in question.clusters)
        if shown.author == viewer.name or all(viewer.sees(pk, namespace) for pk in covered):
            text = "" if question.waiting else as_yaml(as_object(manifest))
            fields |= {"pod": text, "waiting": question.waiting, "replicas": manifest.replicas}
    return fields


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
        stored += [(each.pod.name or "a pod", each.node, each.placed) for each in result.pods]
        return Drawing([(label, given) for label, on, given in stored if given and on == node])
    reading = Reading(viewer)
    cluster_id = next(pk for pk, name in reading.cluster_names.items() if name == cluster)
    snapshot = next(snapshots(reading, cluster_id, [node]), None)
    if snapshot is None:
        return Drawing([])
    if manifest := question.manifest:
        judged = (each for each in result.nodes if (each.cluster, each.node) == (cluster, node))
        if any(each.verdict == topology.UNKNOWN for each in judged):
            return Drawing([])
        verdict = topology.explain(topology.admit(snapshot, manifest.pod))
        replicas = islice(fit.replicas_on(snapshot, manifest.pod), MAX_DRAWN)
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
