"""GPUs by model and team, in whole GPUs."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Q
from prometheus_client.core import GaugeMetricFamily

from devices.access import SYSTEM
from devices.chargeback.queries.held import held_now
from devices.core.reading import Reading
from devices.fleet.queries.gpus import round_gpus, sums_by_cluster, totals_of
from devices.models import GpuCount

STATES = ("held", "reserved", "free", "stranded", "unhealthy", "unknown", "out_of_service")


def collect() -> Iterator[GaugeMetricFamily]:
    reading, place = Reading(SYSTEM), ["cluster", "model"]
    capacity = GaugeMetricFamily("slotboard_gpu_capacity", "GPUs that are offered.", labels=place)
    states = GaugeMetricFamily(
        "slotboard_gpus", "GPUs in a state. One may be in several.", labels=[*place, "state"]
    )
    counts = GpuCount.objects.filter(cluster__in=reading.cluster_names)
    for (cluster_id, model), sums in sums_by_cluster(reading, counts).items():
        [total], labels = totals_of([(model, sums)]), [reading.cluster_names[cluster_id], model]
        capacity.add_metric(labels, total.total)
        for state in STATES:
            if (gpus := getattr(total, state)) is not None:
                states.add_metric([*labels, state], gpus)
    held: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for account, gpus in held_now(Q()):
        held[account.cluster, account.model, account.team] += gpus
    teams = GaugeMetricFamily(
        "slotboard_team_gpus",
        "GPUs that a team's own namespaces hold. It is empty for namespaces that have no team.",
        labels=[*place, "team"],
    )
    for names, gpus in held.items():
        teams.add_metric(names, round_gpus(gpus))
    yield from (capacity, states, teams)
