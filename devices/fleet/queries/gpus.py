"""GPUs by model, in whole GPUs: a MIG slice or a share is a fraction of one."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum, TextField, Value
from django.db.models.functions import Cast, Concat

from devices import models
from devices.chunks import chunks
from devices.core.listing import Row
from devices.core.reading import RESTS_ON, Reading
from devices.fleet.queries.service import out_of_service
from devices.inventory.demand import key_of
from devices.inventory.slots import Witness
from devices.models.derived import GPU_COUNTS
from devices.sources.gpus import UNKNOWN, model_name

Sums = defaultdict[str, float]


class ModelTotal(Row, frozen=True):
    """`free` counts only what is known to be free, and is null if all the rest is `unknown`.

    `unhealthy` and `out_of_service` GPUs may also be held.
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


def whole(gpus: float) -> float:
    """Rounded, so that seven sevenths are one."""
    rounded = round(gpus, 3)
    return int(rounded) if rounded == int(rounded) else rounded


def known_models(reading: Reading) -> list[str]:
    counts = models.GpuCount.objects.filter(reading.viewer.in_clusters())
    return list(counts.order_by("model").values_list("model", flat=True).distinct())


def spelt(reading: Reading, typed: str) -> str:
    """The model that somebody means, in any letter case, and with spaces or hyphens."""
    name = model_name(typed)
    return next((each for each in known_models(reading) if each.lower() == name.lower()), name)


def sums_by_cluster(reading: Reading, counts: QuerySet) -> dict[tuple[int, str], Sums]:
    """By cluster and model, each field of ModelTotal."""
    sums: defaultdict[tuple[int, str], Sums] = defaultdict(lambda: defaultdict(float))
    groups = counts.values_list("model", "source", "cluster").annotate(*map(Sum, GPU_COUNTS))
    for model, source, cluster_id, *amounts in groups:
        for name, amount in as_known(reading, cluster_id, source, amounts).items():
            sums[cluster_id, model][name] += amount
    marked = out_of_service().values_list("cluster", "gpu_model").annotate(Sum("gpus"))
    for cluster_id, model, gpus in marked:
        if (cluster_id, model) in sums:
            sums[cluster_id, model]["out_of_service"] = gpus
    return sums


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
    merged: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for model, own in sums:
        merged[model].update(own)
    totals = []
    for model, own in merged.items():
        counts = {name: whole(own[name]) for name in (*GPU_COUNTS, "out_of_service")}
        free = None if counts.pop("free") == 0 and counts["unknown"] else whole(own["free"])
        totals.append(ModelTotal(model=model, free=free, **counts))
    return sorted(totals, key=lambda each: (each.model == UNKNOWN, -each.total, each.model))


Holds = dict[object, tuple[str, float]]  # by what is held, its model and size


def held_by_pods(pods: Iterable[tuple[int, str, str]]) -> defaultdict[str, Holds]:
    """By uid, for pods given as cluster, uid and name. Pods that share a claim hold the same."""
    held: defaultdict[str, Holds] = defaultdict(dict)
    for some in chunks(pods):
        keys = {key_of(cluster_id, uid): uid for cluster_id, uid, _ in some}
        records = models.UsageRecord.objects.filter(key__in=keys, gpus__gt=0)
        for pk, key, model, gpus, until in records.values_list(
            "pk", "key", "account__model", "gpus", "until"
        ):
            if until is None:
                held[keys[key]][pk] = model, gpus
        claimed = models.Sighting.objects.filter(pod__in={name for *_, name in some})
        for uid, slot, model, gpus in claimed.filter(witness=Witness.DRA).values_list(
            "pod_uid", "slot", "slot__device__gpu_model", "slot__gpus"
        ):
            if model:
                held[uid][slot] = model, gpus
    return held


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
    return {model: whole(sums[model]) for model in sorted(sums)}
