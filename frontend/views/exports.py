"""Each list as CSV: all that its filters match, not only the page in view."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from django.http import StreamingHttpResponse
from django.views.decorators.http import require_safe
from msgspec.structs import asdict

from devices.access import Viewer
from devices.chargeback.queries import hours, statements
from devices.configurations.queries.listings import CONFIGURATIONS
from devices.core.listing import Params
from devices.fleet.queries.devices import DEVICES, Device
from devices.fleet.queries.nodes import NODES, Node
from devices.fleet.queries.workloads import PODS
from devices.utilisation.queries import IDLE_GPUS, IdleGpu
from frontend.middleware import ViewerRequest
from frontend.tables import csv_response
from frontend.views.fleet.workloads import listed

Record = Mapping[str, object]

NODE_HEADER = """cluster name ready agent topology_policy topology_scope kubelet_version resource
    total healthy held reserved free largest_request stranded stale last_seen gpu_model gpus"""
SLOT_HEADER = """cluster device alias source resource nodes numa_nodes slot state node namespace pod
    container since stale last_seen gpu_model"""
WORKLOAD_HEADER = """cluster namespace kind name pods phases reasons requests misaligned stale team
    created_at claimed gpu_percent gpus"""
POD_HEADER = """cluster namespace name owner_kind owner_name node phase reason created_at requests
    devices cpu_ids numa_nodes misaligned stale gpus"""
CONFIGURATION_HEADER = """cluster namespace name resource handler capacity devices total held free
    unknown stale"""


@require_safe
def nodes(request: ViewerRequest) -> StreamingHttpResponse:
    found = NODES.each(request.viewer, request.GET)
    return _export("nodes", NODE_HEADER.split(), _by_resource(found))


@require_safe
def devices(request: ViewerRequest) -> StreamingHttpResponse:
    found = DEVICES.each(request.viewer, request.GET)
    return _export("devices", SLOT_HEADER.split(), _by_holder(found))


@require_safe
def workloads(request: ViewerRequest) -> StreamingHttpResponse:
    listing, params = listed(request)
    header = POD_HEADER if listing is PODS else WORKLOAD_HEADER
    found = listing.each(request.viewer, params)
    return _export(f"{listing.noun}s", header.split(), map(asdict, found))


@require_safe
def configurations(request: ViewerRequest) -> StreamingHttpResponse:
    found = CONFIGURATIONS.each(request.viewer, request.GET)
    records = (asdict(one.slots) | asdict(one) for one in found)
    return _export("configurations", CONFIGURATION_HEADER.split(), records)


@require_safe
def idle_gpus(request: ViewerRequest) -> StreamingHttpResponse:
    found = IDLE_GPUS.each(request.viewer, request.GET)
    return _export("idle-gpus", IdleGpu.__struct_fields__, map(asdict, found))


@require_safe
def device_hours(request: ViewerRequest) -> StreamingHttpResponse:
    return device_hours_csv(request.viewer, request.GET)


def device_hours_csv(viewer: Viewer, params: Params) -> StreamingHttpResponse:
    found = hours.device_hours(viewer, params)
    return _export("device-hours", hours.DeviceHours.__struct_fields__, map(asdict, found))


@require_safe
def statement(request: ViewerRequest, month: str) -> StreamingHttpResponse:
    return statement_csv(request.viewer, month, request.GET)


def statement_csv(viewer: Viewer, month: str, params: Params) -> StreamingHttpResponse:
    drawn = statements.statement(viewer, month, params.get("team", ""))
    whole = {"month": drawn.month, "currency": drawn.currency, "closed_at": drawn.closed_at}
    columns = ["month", *statements.StatementLine.__struct_fields__, "currency", "closed_at"]
    return _export(f"statement-{drawn.month}", columns, (asdict(n) | whole for n in drawn.lines))


def _by_resource(found: Iterable[Node]) -> Iterator[Record]:
    for node in found:
        counts = [asdict(of) | {"resource": name} for name, of in node.resources.items()]
        yield from (asdict(node) | each for each in counts or [{}])


def _by_holder(found: Iterable[Device]) -> Iterator[Record]:
    for device in found:
        for slot in device.slots:
            record = asdict(slot) | {
                "slot": slot.name,
                "alias": device.alias,
                "gpu_model": device.gpu_model,
            }
            holders = [asdict(holder) for holder in slot.holders]
            yield from (holder | record for holder in holders or [{}])


def _export(name: str, columns: Sequence[str], records: Iterable[Record]) -> StreamingHttpResponse:
    rows = ([_flat(record.get(column)) for column in columns] for record in records)
    return csv_response(name, columns, rows)


def _flat(value: object) -> object:
    match value:
        case dict():
            return "; ".join(f"{key}={_flat(item)}" for key, item in value.items())
        case list():
            return " ".join(map(str, value))
        case datetime():
            return value.isoformat(timespec="seconds")
        case bool():
            return str(value).lower()
    return value
