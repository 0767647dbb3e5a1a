"""Trends, of the fleet or of a team."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta

from django.db.models import Min, Q, QuerySet, Sum

from devices.access import Viewer
from devices.chargeback.queries.hours import parents_of_teams, teams_asked_for
from devices.core.listing import Params, Row
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.fleet.queries.gpus import models_ever, round_gpus
from devices.inventory.durations import SECOND, start_of
from devices.models import Role, Rollup
from devices.models.trends import LEVELS
from devices.sources.gpus import UNKNOWN, meant
from devices.trends.rules import ANY, DEFAULT_SPAN, SPANS, percentile

OF_THE_FLEET = ("capacity", "stranded", "out_of_service")


class TrendPoint(Row, frozen=True):
    """Means over one step, in whole GPUs. All are null in a gap, when nothing was observed.

    `busy` and `idle` are parts of `held`, and null where none of that was measured. A team has
    no `capacity`, `stranded` or `out_of_service`. With `partial`, a cluster was out of reach, or
    was observed for under half of the step.
    """

    at: datetime
    capacity: float | None = None
    held: float | None = None
    busy: float | None = None
    idle: float | None = None
    stranded: float | None = None
    out_of_service: float | None = None
    waiting: float | None = None
    partial: bool = False


class Trend(Row, frozen=True):
    """`model` is empty for all together, and `any` for pods that wait for any of several.

    `waits` counts the workloads that got such GPUs. Their waits are in seconds.
    """

    model: str
    step_seconds: int
    waits: int
    median_wait: int | None
    p95_wait: int | None
    points: list[TrendPoint]


def trends(viewer: Viewer, params: Params, *, by_model: bool = True) -> list[Trend]:
    """Takes `period`, `cluster`, `model`, and `team`, which includes those below it.

    The first is of all the models that match. Raises Invalid or NotFound.
    """
    reading = Reading(viewer)
    if not (span := SPANS.get(params.get("period", "").strip().lower() or DEFAULT_SPAN)):
        raise Invalid(fields={"period": f"Give one of {', '.join(SPANS)}."})
    step, last = span.step, start_of(reading.now, span.step)
    times = [last - step * back for back in reversed(range(span.steps))]
    rollups = Rollup.objects.filter(
        _asked_for(reading, params), step=step // SECOND, at__gte=times[0]
    )
    fleet = own = rollups.filter(team="")
    if team := params.get("team", "").strip():
        own = rollups.filter(team__in=teams_asked_for(viewer, team, parents_of_teams()) or ())
    if model := params.get("model", "").strip():
        own = own.filter(model__iexact=meant(model, models_ever()))
    partial = _coverage(fleet, reading.now, step)
    sums: defaultdict[str, defaultdict[datetime, Counter[str]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    waits: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, at, *levels in own.values_list("model", "at").annotate(
        *[Sum(level) for level in LEVELS]
    ):
        for key in ("", name) if by_model else ("",):
            sums[key][at].update(dict(zip(LEVELS, levels, strict=True)))
    for name, histogram in own.exclude(waits={}).values_list("model", "waits"):
        for key in ("", name):
            waits[key].update(histogram)

    def trend(name: str) -> Trend:
        points = [
            _point(at, sums[name][at], partial[at], bool(team)) if at in partial else TrendPoint(at)
            for at in times
        ]
        median, p95 = (percentile(waits[name], part) for part in (0.5, 0.95))
        return Trend(name, step // SECOND, waits[name].total(), median, p95, points)

    def order(name: str) -> tuple[bool, bool, float]:
        size = sum(each["capacity"] or each["held"] for each in sums[name].values())
        return bool(name), name in (ANY, UNKNOWN), -size

    return [trend(name) for name in sorted(sorted({"", *sums}), key=order)]


def _asked_for(reading: Reading, params: Params) -> Q:
    """Those who see everything also see the clusters that were removed."""
    seen = Q() if reading.viewer.can(Role.VIEWER) else Q(cluster__in=reading.cluster_names.values())
    cluster = params.get("cluster", "").strip()
    return seen & Q(cluster__iexact=cluster) if cluster else seen


def _coverage(fleet: QuerySet, now: datetime, step: timedelta) -> dict[datetime, bool]:
    """For each step in which anything was observed, whether that was only a part."""
    steps = fleet.values_list("at").annotate(least=Min("observed"), any=Sum("observed"))
    return {
        at: not least or least < min(step, now - at).total_seconds() / 2 - 60
        for at, least, observed in steps
        if observed
    }


def _point(at: datetime, sums: Counter[str], partial: bool, of_team: bool) -> TrendPoint:
    levels: dict[str, float | None] = {name: round_gpus(sums[name]) for name in LEVELS}
    if sums["held"] and not (sums["busy"] or sums["idle"]):
        levels |= {"busy": None, "idle": None}
    if of_team:
        levels |= dict.fromkeys(OF_THE_FLEET)
    return TrendPoint(at, partial=partial, **levels)
