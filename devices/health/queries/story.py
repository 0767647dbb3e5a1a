"""All that happened in one position of a node: faults, service states and replacements."""

from datetime import datetime
from typing import Any

from devices import models
from devices.access import Viewer
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.errors import NotFound
from devices.findings.queries import FINDINGS, Finding
from devices.findings.rules import FAULTS, UNHEALTHY_WHILE_HELD, FindingKind
from devices.fleet.queries.former import FORMER_DEVICES, FormerDevice
from devices.health.queries.evidence import Stored, units_of
from devices.health.queries.records import SERVICE_RECORDS, ServiceRecord, latest_in_place
from devices.health.rules.reports import errors_shown

MAX_PREDECESSORS = 20
MAX_FAULTS = 50
_KINDS = (*FAULTS, FindingKind.VANISHED, UNHEALTHY_WHILE_HELD)


class XidError(Row, frozen=True):
    """`points_to` is hardware, program, driver or unclear. `at` is when it was first seen."""

    code: int
    at: datetime
    meaning: str
    points_to: str


class ErrorCount(Row, frozen=True):
    metric: str
    meaning: str
    value: int


class Story(Row, frozen=True):
    """`identity` and the errors are this device's. The rest covers all that were in its place."""

    identity: dict[str, str]
    xids: list[XidError]
    counters: list[ErrorCount]
    faults: list[Finding]
    former: list[FormerDevice]
    service: ServiceRecord | None


def stored_device(viewer: Viewer, device_id: str) -> Stored:
    """Present or former. Raises NotFound."""
    tables: tuple[Any, ...] = (models.Device, models.FormerDevice)
    for table in tables if "\0" not in device_id else ():
        if found := table.objects.filter(viewer.in_clusters(), pk=device_id).first():
            return found  # type: ignore[no-any-return]
    raise NotFound("There is no such device.")


def story(viewer: Viewer, device_id: str) -> Story:
    """Raises NotFound."""
    reading, [unit] = Reading(viewer), units_of([stored_device(viewer, device_id)])
    ids = [latest_in_place(device_id)]
    earlier = models.FormerDevice.objects.values_list("pk", flat=True)
    while len(ids) <= MAX_PREDECESSORS and (
        more := earlier.filter(successor__in=ids).exclude(pk__in=ids)
    ):
        ids += more
    faults = FINDINGS.visible(reading).filter(device_id__in=ids, kind__in=_KINDS, part_of="")
    records = SERVICE_RECORDS.visible(reading).filter(device_id=ids[0])
    errors = errors_shown(unit.telemetry)
    return Story(
        identity=unit.identity(),
        xids=[XidError(**each) for each in errors["xids"]],
        counters=[ErrorCount(**each) for each in errors["counters"]],
        faults=FINDINGS.describe(reading, list(faults.order_by("-opened_at")[:MAX_FAULTS])),
        former=FORMER_DEVICES.among(viewer, ids),
        service=next(iter(SERVICE_RECORDS.describe(reading, list(records))), None),
    )
