"""GPUs by model, in whole GPUs: a MIG slice or a share is a fraction of one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum, TextField, Value
from django.db.models.functions import Cast, Concat

from devices import models
from devices.chunks import chunks
from devices.core.listing import Row
from devices.core.reading import RESTS_ON, Reading
from devices.fleet.queries.service import marked_slots, out_of_service
from devices.inventory.demand import key_of
from devices.inventory.slots import SlotState, Witness
from devices.models.derived import GPU_COUNTS
from devices.models.observed import OWNER, stable_id
from devices.sources.gpus import UNKNOWN, meant

Sums = defaultdict[str, float]
Owner = tuple[Any, ...]  # the values of OWNER


class ModelTotal(Row, frozen=True):
    """`free` counts only what is known to be free, and is null if all the rest is `unknown`.

    An `out_of_service` GPU is never `free` or `unknown`. It may be `unhealthy`, and both may be
    held.
    """

    model: str
    total: float
    held: float
    reserved: float
    free: float | None
    stranded: float
    unhealthy: float
    unknown: float
    out_of_service: float


def round_gpus(gpus: float) -> float:
    """Rounded, so that seven sevenths are one."""
    rounded = round(gpus, 3)
    return int(rounded) if rounded == int(rounded) else rounded


def known_models(reading: Reading) -> list[str]:
    counts = models.GpuCount.objects.filter(reading.viewer.in_clusters())
    return list(counts.order_by("model").values_list("model", flat=True).distinct())


def model_meant(reading: Reading, typed: str) -> str:
    return meant(typed, known_models(reading))


def models_ever() -> set[str]:
    """Those that any cluster has, and those that have hours. It is not for showing to a viewer."""
    present = models.GpuCount.objects.order_by().values_list("model", flat=True)
    return set(present.union(models.Account.objects.exclude(model="").values_list("model")))


def sums_by_cluster(reading: Reading, counts: QuerySet) -> dict[tuple[int, str], Sums]:
    """By cluster and model, each field of ModelTotal."""
    sums: defaultdict[tuple[int, str], Sums] = defaultdict(lambda: defaultdict(float))
    groups = counts.values_list("model", "source", "cluster").annotate(
        *[Sum(name) for name in GPU_COUNTS]
    )
    for model, source, cluster_id, *amounts in groups:
        for name, amount in as_known(reading, cluster_id, source, amounts).items():
            sums[cluster_id, model][name] += amount
    marked = out_of_service().values_list("cluster", "gpu_model").annotate(Sum("gpus"))
    for cluster_id, model, gpus in marked:
        if (cluster_id, model) in sums:
            sums[cluster_id, model]["out_of_service"] = gpus
    for place, name, gpus in _not_for_use(reading, counts) if marked else ():
        sums[place][name] -= gpus
    return sums


def _not_for_use(
    reading: Reading, counts: QuerySet
) -> Iterator[tuple[tuple[int, str], str, float]]:
    """What to take from which count, for the GPUs that are out of service and that nobody has."""
    unused: defaultdict[tuple[int, str, str], float] = defaultdict(float)
    for each in marked_slots(reading):
        if each.state in (SlotState.FREE, SlotState.UNKNOWN):
            unused[each.cluster_id, each.node_id, each.model] += each.gpus
    for ids in chunks({node_id for _, node_id, _ in unused}):
        rows = counts.filter(node__in=ids).values_list(
            "cluster", "node", "model", "source", *GPU_COUNTS
        )
        for cluster_id, node_id, model, source, *amounts in rows:
            known, key = as_known(reading, cluster_id, source, amounts), (cluster_id, model)
            place = cluster_id, node_id, model
            free = min(unused[place], known["free"])
            unknown = min(unused[place] - free, known["unknown"])
            unused[place] -= free + unknown
            yield key, "free", free
            yield key, "unknown", unknown
            yield key, "stranded", min(free, known["stranded"])


def as_known(
    reading: Reading, cluster_id: int, source: str, amounts: Iterable[float]
) -> dict[str, float]:
    """A GpuCount's numbers. In a cluster that is out of reach, nothing is known to be free."""
    known = dict(zip(GPU_COUNTS, amounts, strict=True))
    if reading.lapses(cluster_id, RESTS_ON[source]):
        known |= {"unknown": known["unknown"] + known["free"], "free": 0, "stranded": 0}
    return known


def totals_of(sums: Iterable[tuple[str, Sums]]) -> list[ModelTotal]:
    """The model with most GPUs comes first, and those of no known model last."""
    merged: defaultdict[str, Sums] = defaultdict(lambda: defaultdict(float))
    for model, own in sums:
        for name, amount in own.items():
            merged[model][name] += amount
    totals = []
    for model, own in merged.items():
        counts = {name: round_gpus(own[name]) for name in (*GPU_COUNTS, "out_of_service")}
        free = None if counts.pop("free") == 0 and counts["unknown"] else round_gpus(own["free"])
        totals.append(ModelTotal(model=model, free=free, **counts))
    return sorted(totals, key=lambda each: (each.model == UNKNOWN, -each.total, each.model))


def workload_key(cluster_id: int, namespace: str, kind: str, name: str) -> str:
    return stable_id(cluster_id, namespace, kind, name)


def held_by_pods(pods: Sequence[models.Pod]) -> dict[str, dict[str, float]]:
    """By uid and model."""
    held: defaultdict[str, list[tuple[str, float]]] = defaultdict(list)
    keys = {key_of(pod.cluster_id, pod.uid): pod.uid for pod in pods if pod.wants_devices}
    records = models.UsageRecord.objects.filter(key__in=keys, gpus__gt=0)
    for key, model, gpus, until in records.values_list("key", "account__model", "gpus", "until"):
        if until is None:
            held[keys[key]].append((model, gpus))
    for uid, _, model, gpus in _claimed([pod.name for pod in pods if pod.claims]):
        held[uid].append((model, gpus))
    return {uid: by_model(own) for uid, own in held.items()}


def held_by_workloads(owners: Collection[Owner], pods: QuerySet) -> dict[Owner, dict[str, float]]:
    """By model. `pods` include all of theirs. A claim that several of them share counts once."""
    keys = {
        workload_key(cluster_id, space, kind, name): (space, name, kind, cluster_id)
        for space, name, kind, cluster_id in owners
    }
    held: defaultdict[Owner, dict[str, tuple[str, float]]] = defaultdict(dict)
    records = models.UsageRecord.objects.filter(workload__in=keys, until=None, gpus__gt=0)
    sums = records.values_list("workload", "account", "account__model").annotate(Sum("gpus"))
    for key, account, model, gpus in sums:
        held[keys[key]][account] = model, gpus
    claimants = list(pods.exclude(claims="").values_list("uid", "name", *OWNER))
    of_uid = {row[0]: row[2:] for row in claimants}
    for uid, slot, model, gpus in _claimed([row[1] for row in claimants]):
        if uid in of_uid:
            held[of_uid[uid]][slot] = model, gpus
    return {owner: by_model(own.values()) for owner, own in held.items()}


def _claimed(pods: Collection[str]) -> Iterator[tuple[str, str, str, float]]:
    """The DRA GPUs of the pods of these names: a pod's uid, the slot, its model and size."""
    seen = models.Sighting.objects.filter(witness=Witness.DRA, slot__gpus__gt=0).order_by()
    for names in chunks(pods):
        yield from seen.filter(pod__in=names).values_list(
            "pod_uid", "slot", "slot__device__gpu_model", "slot__gpus"
        )


def holding(model: str) -> Q:
    """A filter for pods."""
    key = Concat(
        Cast(OuterRef("cluster"), TextField()),
        Value("/"),
        OuterRef("uid"),
        output_field=TextField(),
    )
    of_plugin = models.UsageRecord.objects.filter(key=key, account__model=model)
    of_dra = models.Sighting.objects.filter(
        pod=OuterRef("name"), pod_uid=OuterRef("uid"), slot__device__gpu_model=model
    )
    return Q(Exists(of_plugin) | Exists(of_dra), finished=False)


def by_model(holds: Iterable[tuple[str, float]]) -> dict[str, float]:
    sums: Sums = defaultdict(float)
    for model, gpus in holds:
        sums[model] += gpus
    return {model: round_gpus(sums[model]) for model in sorted(sums)}
