"""What dcgm-exporter tells of a GPU's identity and errors."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta

from devices.inventory.base import Value
from devices.sources.hardware import NVIDIA_GPU, unqualified
from devices.utilisation.rules import NODE_LABELS, Series, matchers

STEP = timedelta(minutes=1)
XID = "DCGM_FI_DEV_XID_ERRORS"
COUNTERS = {
    "DCGM_FI_DEV_ECC_DBE_VOL_TOTAL": "Uncorrected ECC errors since the last reset",
    "DCGM_FI_DEV_ECC_DBE_AGG_TOTAL": "Uncorrected ECC errors in its life",
    "DCGM_FI_DEV_ECC_SBE_VOL_TOTAL": "Corrected ECC errors since the last reset",
    "DCGM_FI_DEV_ECC_SBE_AGG_TOTAL": "Corrected ECC errors in its life",
    "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS": "Rows remapped after uncorrected errors",
    "DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS": "Rows remapped after corrected errors",
    "DCGM_FI_DEV_ROW_REMAP_PENDING": "Row remappings that wait for a reset",
    "DCGM_FI_DEV_ROW_REMAP_FAILURE": "Row remapping has failed",
}
MAX_XIDS = 10
MAX_LABEL = 100
BLANK = 0x7FFFFFF0  # DCGM marks a reading that it lacks with this number, or a greater one
SAME_ERROR = timedelta(minutes=10)
_DRIVER = "DCGM_FI_DRIVER_VERSION"
_ADDRESS = re.compile(r"[0-9a-f]*([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")


class Xid(Value, frozen=True):
    """The exporter repeats the last XID until it restarts, so only `first` dates the error."""

    code: int
    first: datetime
    last: datetime


class Telemetry(Value, frozen=True, omit_defaults=False):
    uuid: str = ""
    index: str = ""
    address: str = ""
    driver: str = ""
    xids: tuple[Xid, ...] = ()
    counters: dict[str, int] = {}

    def after(self, earlier: "Telemetry") -> "Telemetry":
        """With what was known before, unless that was of another GPU."""
        if earlier.uuid != self.uuid:
            return self
        return Telemetry(
            self.uuid,
            self.index or earlier.index,
            self.address or earlier.address,
            self.driver or earlier.driver,
            _joined((*earlier.xids, *self.xids)),
            self.counters or earlier.counters,
        )


def identity_query(labels: Mapping[str, str]) -> str:
    kept = ", ".join(("UUID", "gpu", "device", "pci_bus_id", _DRIVER, *NODE_LABELS))
    any_of = " or ".join(
        name + matchers(labels) for name in ("DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_GPU_TEMP", XID)
    )
    return f"group by ({kept}) ({any_of})"


def counters_query(labels: Mapping[str, str]) -> str:
    own = matchers(labels)[1:-1]
    return f'{{__name__=~"{"|".join(COUNTERS)}"{own and ","}{own}}} > 0 < {BLANK}'


def xid_query(labels: Mapping[str, str]) -> str:
    """For a range. The first part finds an error that came and went within one step."""
    series = XID + matchers(labels)
    return f"(max_over_time({series}[{STEP.total_seconds():.0f}s]) > 0 or {series} > 0) < {BLANK}"


def pci_address(text: str) -> str:
    """As sysfs writes it: NVIDIA's domain has eight digits, in upper case."""
    match = _ADDRESS.fullmatch(text.strip().lower())
    return match[1] if match else ""


def attribute(properties: Mapping[str, str], *names: str) -> str:
    """The first that a device has, in any driver's domain."""
    known = unqualified(properties)
    return next(filter(None, map(known.get, names)), "")


class Readings:
    """The answers to the three queries."""

    def __init__(
        self, identities: Iterable[Series], counters: Iterable[Series], xids: Iterable[Series]
    ) -> None:
        self._labels: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._counters: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._xids: defaultdict[str, list[Xid]] = defaultdict(list)
        self._uuids: dict[tuple[str, str], str] = {}
        for series in xids:
            self._xids[self._note(series)] += _runs(series)
        for series in counters:
            if (name := series.metric.get("__name__")) in COUNTERS:
                self._counters[self._note(series)][name] = _number(series.value[1])
        for series in identities:  # Last, so that a GPU which is there now has its place.
            self._note(series)

    def _note(self, series: Series) -> str:
        labels = {k: v[:MAX_LABEL] for k, v in series.metric.items() if v.isprintable()}
        uuid = labels.get("UUID", "")
        self._labels[uuid] |= labels
        for node in filter(None, map(labels.get, NODE_LABELS)):
            self._uuids |= {(node, labels[key]): uuid for key in ("device", "gpu") if key in labels}
        return uuid

    def of(
        self, resource: str, name: str, node: str, properties: Mapping[str, str]
    ) -> Telemetry | None:
        """Of a device, or of the GPU that it is a partition of."""
        uuid = attribute(properties, "parentUUID", "parent_gpu", "uuid") or name
        if uuid not in self._labels and resource.startswith(NVIDIA_GPU):
            uuid = self._uuids.get((node, uuid), "")
        if not uuid or uuid not in self._labels:
            return None
        labels = self._labels[uuid]
        return Telemetry(
            uuid,
            labels.get("gpu", ""),
            pci_address(labels.get("pci_bus_id", "")),
            labels.get(_DRIVER, ""),
            _joined(self._xids.get(uuid, ())),
            dict(sorted(self._counters.get(uuid, {}).items())),
        )


def _number(text: str) -> int:
    try:
        return int(float(text))
    except (ValueError, OverflowError):
        return 0


def _runs(series: Series) -> Iterator[Xid]:
    for moment, value in series.values:
        if (code := _number(value)) > 0:
            at = datetime.fromtimestamp(moment, UTC)
            yield Xid(code, at, at)


def _joined(xids: Iterable[Xid]) -> tuple[Xid, ...]:
    """Oldest first, with each unbroken run of one code as one error."""
    runs: list[Xid] = []
    for each in sorted(xids, key=lambda each: (each.code, each.first)):
        if runs and runs[-1].code == each.code and each.first - runs[-1].last <= SAME_ERROR:
            runs[-1] = Xid(each.code, runs[-1].first, max(each.last, runs[-1].last))
        else:
            runs.append(each)
    return tuple(sorted(runs, key=lambda each: each.first)[-MAX_XIDS:])
