"""Marking a device as suspect, out of service, sent for repair or back."""

from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from devices.access import Viewer, require
from devices.clusters.rules import is_url
from devices.core import audit, feed
from devices.errors import Ambiguous, Invalid, PreconditionFailed, Refusal
from devices.findings.rules import FindingKind
from devices.fleet.queries.device_search import devices_called
from devices.health.queries.evidence import Stored, scope_of
from devices.health.queries.records import SERVICE_RECORDS, guard_kind, latest_in_place, topics_of
from devices.health.queries.story import stored_device
from devices.health.rules.guards import CORDON
from devices.health.services import guards, positions
from devices.models import (
    Device,
    Finding,
    FormerDevice,
    NodeHealth,
    Role,
    ServiceEvent,
    ServiceRecord,
)
from devices.models.health import ServiceState
from devices.simulations import services as simulations
from devices.simulations.rules.results import DRAIN
from devices.text.notes import check_note
from devices.text.writing import difference

MAX_TICKET = 500
MAX_CANDIDATES = 50


def find(
    viewer: Viewer, name: str, field: str = "device", cluster: str = "", node: str = ""
) -> Stored:
    """A device by its name, alias or id, even if it has left. Raises Invalid or Ambiguous."""
    ids, wanted = devices_called(name.strip()), {"cluster__name": cluster, "node": node}
    where = {key: value.strip().lower() for key, value in wanted.items() if value.strip()}
    found: list[Stored] = []
    for table in (Device, FormerDevice):
        found += table.objects.filter(viewer.in_clusters(), pk__in=ids, **where)[:MAX_CANDIDATES]
    if len(found) > 1:
        why = f"Several devices are called {name[:100]}. Give its node, or its id."
        raise Ambiguous(why, candidates=[each.pk for each in found], field=field)
    if not found:
        raise Invalid(fields={field: f"There is no device {name[:100]}."})
    return found[0]


def mark(
    viewer: Viewer,
    device_id: str,
    state: str,
    *,
    note: str = "",
    ticket: str | None = None,
    replacement: str = "",
    version: str | None = None,
) -> tuple[str, list[str]]:
    """Returns the record's id, and warnings. Without a `ticket`, the last one stays.

    `replacement` names the device in its place, where Slotboard could not tell. Marking it back
    undoes whatever Slotboard did to keep pods off it.
    """
    device = stored_device(viewer, latest_in_place(stored_device(viewer, device_id).pk))
    require(viewer, Role.OPERATOR, device.cluster_id)
    if state not in ServiceState.values:
        raise Invalid(fields={"state": f"Give one of {', '.join(ServiceState.values)}."})
    check_note("note", note)
    ticket = ticket and ticket.strip()
    if ticket and len(ticket) > MAX_TICKET:
        raise Invalid(fields={"ticket": f"Use at most {MAX_TICKET} characters."})
    if ticket and not is_url(ticket, ("https", "http")):
        raise Invalid(fields={"ticket": "Give a link, such as https://tickets.example.com/OPS-12."})
    successor = _successor(viewer, device, replacement) if replacement.strip() else None
    note = "\n".join(note.strip().splitlines())
    record = _store(viewer, device, successor, {"state": state, "note": note}, ticket, version)

    if state == ServiceState.BACK:
        return record.pk, [*_let_pods_on(viewer, record), *_still_ailing(record)]
    _simulate_cordon(viewer, record)
    return record.pk, []


def _let_pods_on(viewer: Viewer, record: ServiceRecord) -> list[str]:
    """Returns what still keeps them off."""
    if record.applied:
        try:
            guards.lift(viewer, record.pk)
        except Refusal as refusal:
            return [f"It is marked back, but pods are still kept off it. {refusal.detail}"]
    elif (guard := SERVICE_RECORDS.get(viewer, record.pk).guard) and guard.in_place:
        left = f"A {guard.kind} that Slotboard did not apply for it still keeps pods off it."
        return [f"{left} If nothing else needs that, run: {guard.undo}"]
    return []


def _still_ailing(record: ServiceRecord) -> list[str]:
    standing = Finding.objects.filter(device_id=record.device_id, closed_at=None, cleared_at=None)
    if standing.filter(kind=FindingKind.UNHEALTHY_DEVICE).exists():
        return [f"It is marked back, but {record.device} is still reported as unhealthy."]
    return []


def _successor(viewer: Viewer, device: Stored, name: str) -> Stored:
    if isinstance(device, Device):
        raise Invalid(fields={"replacement": f"{device.name} is still there."})
    new = find(viewer, name, "replacement", device.cluster.name, device.node)
    if not isinstance(new, Device) or new.source != device.source:
        raise Invalid(fields={"replacement": "Give a device of the same kind that is there now."})
    if ServiceRecord.objects.filter(device_id=new.pk).exists():
        raise Invalid(fields={"replacement": f"{new.name} has a service record of its own."})
    return new


@transaction.atomic
def _store(
    viewer: Viewer,
    device: Stored,
    successor: Stored | None,
    after: dict[str, str],
    ticket: str | None,
    version: str | None,
) -> ServiceRecord:
    now, cluster = timezone.now(), device.cluster
    place = {name: getattr(device, name) for name in ("source", "key", "resource", "node")}
    first = {"device": device.name, "serial": positions.serial_of(device.properties), "since": now}
    record, _ = ServiceRecord.objects.select_for_update().get_or_create(
        device_id=device.pk, defaults=place | first
    )
    before = {name: getattr(record, name) for name in ("state", "note", "ticket")}
    carried = "" if record.state == ServiceState.BACK else record.ticket
    after |= {"ticket": carried if ticket is None else ticket}
    if version not in (None, str(record.version)):
        why = "Someone changed this device's service state in the meantime."
        raise PreconditionFailed(why, version=record.version, difference=difference(before, after))
    if after["state"] == ServiceState.BACK and not (record.state or successor):
        raise Invalid(fields={"state": f"{device.name} has not been taken out of service."})
    ServiceRecord.objects.filter(pk=record.pk).update(
        **after,
        cluster=cluster,
        removed=None,
        since=record.since if record.state == after["state"] else now,
        author=viewer.name,
        version=record.version + 1,
    )
    topics = positions.succeed(device.pk, successor.pk, viewer) if successor else set()
    record.refresh_from_db()
    ServiceEvent.objects.create(
        record=record,
        at=timezone.now(),
        author=viewer.name,
        what=record.state,
        device=record.device,
        note=record.note,
        ticket=record.ticket,
    )
    audit.record(
        viewer,
        "device.service",
        record.key,
        cluster=cluster,
        before=before,
        after=after,
        reason=record.note,
    )
    NodeHealth.objects.filter(pk=scope_of(cluster, record.node)).update(due_at=now)
    feed.publish(cluster.pk, topics | topics_of(record))
    return record


def _simulate_cordon(viewer: Viewer, record: ServiceRecord) -> None:
    """So that its cost is at hand before anybody cordons the node."""
    if record.cluster and not record.applied and guard_kind(record) == CORDON:
        with suppress(Refusal), transaction.atomic():  # The node may be gone.
            job = simulations.start(viewer, DRAIN, cluster=record.cluster.name, node=record.node)
            ServiceRecord.objects.filter(pk=record.pk).update(simulation=job.pk)
            feed.publish(record.cluster_id, topics_of(record))
