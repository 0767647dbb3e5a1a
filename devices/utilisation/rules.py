"""dcgm-exporter's metrics: what to ask Prometheus, and which device each answer is about."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from devices.inventory.base import Value
from devices.sources.hardware import NVIDIA_GPU

IDLE_BELOW = 5  # percent
STEP = timedelta(minutes=10)  # a GPU is idle in a step that has samples, all of them low
LOOK_BACK = timedelta(hours=24)

# MIG instances have only the second, which is a fraction.
_METRICS = (("DCGM_FI_DEV_GPU_UTIL", 1), ("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 100))
# The video engines work while those read 0. One stream may take only 1%, so any use counts.
_VIDEO = ("DCGM_FI_DEV_ENC_UTIL", "DCGM_FI_DEV_DEC_UTIL")
NODE_LABELS = ("Hostname", "hostname", "node", "kubernetes_node")

Gpu = tuple[str, str]  # its UUID, and the id of its MIG instance if it is one


class Series(Struct):
    """One entry of a result: `value` for an instant query, `values` for a range."""

    metric: dict[str, str]
    value: tuple[float, str] = (0, "NaN")
    values: list[tuple[float, str]] = []

    @property
    def gpu(self) -> Gpu:
        return self.metric.get("UUID", ""), self.metric.get("GPU_I_ID", "")


class Usage(Value, frozen=True):
    percent: int
    idle_since: datetime | None = None


def current_query(labels: Mapping[str, str]) -> str:
    compute = (f"{scale} * {name}{matchers(labels)}" for name, scale in _METRICS)
    # `or` drops a series whose labels it has met already, so each engine gets one of its own.
    video = (
        f'label_replace({name}{matchers(labels)} > 0 <= 100, "engine", "{name}", "", "")'
        for name in _VIDEO
    )
    return " or ".join((*compute, *video))


def idle_query(labels: Mapping[str, str]) -> str:
    """It has a point only where a GPU was idle, so a gap in the data ends a run as work does."""
    window = f"{matchers(labels)}[{STEP.total_seconds():.0f}s]"
    peaks = (
        f"max by (UUID, GPU_I_ID) ({n} * max_over_time({name}{window}))" for name, n in _METRICS
    )
    video = " or ".join(f"max_over_time({name}{window}) > 0 <= 100" for name in _VIDEO)
    return f"(({' or '.join(peaks)}) >= 0 < {IDLE_BELOW}) unless on (UUID, GPU_I_ID) ({video})"


def matchers(labels: Mapping[str, str]) -> str:
    quoted = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items())
    return "{" + ",".join(quoted) + "}"


class Measurements:
    """The answers to both queries. The range must end at `end`, in steps of STEP."""

    def __init__(self, current: Iterable[Series], idle: Iterable[Series], end: datetime) -> None:
        self._percent: dict[Gpu, float] = {}
        self._aliases: defaultdict[tuple[str, ...], set[Gpu]] = defaultdict(set)
        self._idle_since = {series.gpu: _run_start(series, end) for series in idle}
        for series in current:
            if series.gpu[0]:
                for alias in _aliases(series):
                    self._aliases[alias].add(series.gpu)
                if (percent := _percent(series)) is not None:
                    self._percent[series.gpu] = max(percent, self._percent.get(series.gpu, 0))

    def usage(
        self, resource: str, name: str, node: str, holders: Sequence[tuple[str, str]]
    ) -> Usage | None:
        """Of a device, by its UUID or its id on its node. None if it was not measured."""
        if name.isdecimal() and not resource.startswith(NVIDIA_GPU):
            return None  # Other plugins number their devices too, as that for shared RDMA does.
        aliases: list[tuple[str, ...]] = [("uuid", name), ("id", node, name)]
        if name.startswith("MIG-"):
            # No metric has a MIG instance's own UUID, so it stands for all those of its pod.
            aliases += [("pod", *holder) for holder in holders]
        gpus = next(filter(None, map(self._aliases.get, aliases)), set[Gpu]())
        if not gpus or not gpus <= self._percent.keys():
            return None
        percent = max(self._percent[gpu] for gpu in gpus)
        starts = [start for gpu in gpus if (start := self._idle_since.get(gpu))]
        idle = len(starts) == len(gpus) and percent < IDLE_BELOW
        return Usage(round(percent), max(starts) if idle else None)


def _aliases(series: Series) -> Iterable[tuple[str, ...]]:
    labels, (uuid, instance) = series.metric, series.gpu
    yield "uuid", uuid
    for node in filter(None, map(labels.get, NODE_LABELS)):
        if instance:
            yield "id", node, f"{labels.get('device')}/gi{instance}"
        else:
            yield from (("id", node, labels[key]) for key in ("device", "gpu") if key in labels)
    # Unless it honours labels, Prometheus gives the plain names to the exporter's own pod.
    prefix = "exported_" if "exported_pod" in labels else ""
    if instance and (pod := labels.get(f"{prefix}pod")):
        yield "pod", labels.get(f"{prefix}namespace", ""), pod


def _percent(series: Series) -> float | None:
    """DCGM marks a reading that it lacks with a huge number."""
    try:
        percent = float(series.value[1])
    except ValueError:
        return None
    return percent if 0 <= percent <= 100 else None


def _run_start(series: Series, end: datetime) -> datetime | None:
    """The first of the unbroken run of points that reaches the last step.

    Thanos and its like round a range down to multiples of the step, so no point need be at `end`.
    """
    points, step = {moment for moment, _ in series.values}, STEP.total_seconds()
    start = next((moment for moment in points if 0 <= end.timestamp() - moment < step), None)
    if start is None:
        return None
    while start - step in points:
        start -= step
    return datetime.fromtimestamp(start, UTC)
