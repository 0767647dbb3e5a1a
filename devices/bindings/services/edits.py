"""Saving and deleting bindings, and asking for them to be written."""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
from django.db import IntegrityError, transaction
from django.utils import timezone

from devices.access import Viewer, require
from devices.bindings.queries.listings import BINDINGS
from devices.bindings.rules.controller import Controller
from devices.bindings.rules.intent import Draft
from devices.bindings.rules.status import BindingState
from devices.bindings.services import status
from devices.bindings.services.validation import changes_nothing, validate
from devices.bindings.services.workloads import read_controller
from devices.chunks import chunks, grouped
from devices.core import audit, feed
from devices.core.jobs import services as jobs
from devices.core.reading import Reading
from devices.core.writes import require_writes, why_no_writes
from devices.errors import Conflict, NotFound, PreconditionFailed, Unavailable
from devices.findings import services as findings
from devices.models import AuditEntry, Binding, Job, Role
from devices.text.writing import difference

APPLY = "binding.apply"
REMOVE = "binding.remove"


def editable(viewer: Viewer, binding_id: str) -> Binding:
    """Raises NotFound or Forbidden."""
    binding: Binding = BINDINGS.record(Reading(viewer), binding_id)
    require(viewer, Role.OPERATOR, binding.cluster_id, binding.namespace)
    return binding


def create(viewer: Viewer, draft: Draft, *, reason: str = "") -> Binding:
    proposed, controller = validate(viewer, draft)
    return _save(viewer, proposed, None, controller, reason)


def update(
    viewer: Viewer, binding: Binding, draft: Draft, *, version: str | None, reason: str = ""
) -> Binding:
    """`binding` is from `editable`. The workload does not change until this is applied."""
    proposed, controller = validate(viewer, draft, binding)
    expect(binding, version, proposed.draft)
    return _save(viewer, proposed, binding, controller, reason)


def expect(binding: Binding, version: str | None, draft: Draft | None = None) -> None:
    """Raise PreconditionFailed, with what saving `draft` would undo, unless it has that version."""
    if version not in (None, str(binding.version)):
        raise PreconditionFailed(
            f"{binding.updated_by} changed this binding in the meantime.",
            version=binding.version,
            difference=difference(binding.draft, draft) if draft else "",
        )


def _save(
    viewer: Viewer, proposed: Binding, existing: Binding | None, workload: Controller, reason: str
) -> Binding:
    with transaction.atomic():
        binding, topics = store(viewer, proposed, existing, reason)
        feed.publish(binding.cluster_id, topics)
    status.check(binding, workload)
    return binding


def store(
    viewer: Viewer, proposed: Binding, existing: Binding | None, reason: str
) -> tuple[Binding, set[str]]:
    """Within a transaction. Returns the topics to publish too, none if nothing has changed.

    An edit writes the intent and starts a new revision. Every other column keeps its value.
    """
    columns = Binding.columns_of(proposed.intent) | _new_revision(viewer)
    if existing:
        current = _locked(existing, proposed.draft)
        if changes_nothing(proposed, current):
            return current, set()
        row = Binding.objects.filter(pk=current.pk)
        row.update(version=current.version + 1, **columns)
        binding = row.select_related("cluster").get()
    else:
        try:
            binding = Binding.objects.create(
                cluster=proposed.cluster, namespace=proposed.namespace, **columns
            )
        except IntegrityError:
            why = f"Someone has just bound {proposed.workload}, or taken that name."
            raise Conflict(why) from None
    before = existing and existing.draft
    action = "binding.update" if existing else "binding.create"
    record(viewer, action, binding, reason, before=before, after=binding.draft)
    return binding, status.topics_of(binding)


def _new_revision(viewer: Viewer) -> dict[str, Any]:
    """What was observed of the former revision, and why its write failed, no longer holds."""
    now = timezone.now()
    return {
        "updated_by": viewer.name,
        "updated_at": now,
        "state": BindingState.PENDING.value,
        "message": "It has not been compared with the cluster yet.",
        "reached": False,
        "observed": {},
        "error": "",
        "error_code": "",
        "check_at": now,
    }


def _locked(binding: Binding, draft: Draft | None = None) -> Binding:
    """The row as it now is, provided that nobody has changed it since it was read."""
    current = Binding.objects.select_for_update().filter(pk=binding.pk).first()
    if current is None:
        raise NotFound("The binding has been deleted.")
    if current.deleting:
        raise Conflict("The binding is being deleted.", code="deleting")
    expect(current, str(binding.version), draft)
    return current


@transaction.atomic
def apply(viewer: Viewer, binding: Binding, *, force: bool = False) -> Job:
    """`binding` is from `editable`. With `force`, other managers' fields are taken over."""
    require_writes(binding.cluster)
    _locked(binding)
    Binding.objects.filter(pk=binding.pk).update(written=True, error="", error_code="")
    record(viewer, APPLY, binding, after={"version": binding.version, "force": force})
    asked = {"binding": binding.pk, "version": binding.version, "force": force}
    job = jobs.submit(viewer, APPLY, asked, binding.cluster)
    feed.publish(binding.cluster_id, status.topics_of(binding))
    return job


def delete(viewer: Viewer, binding: Binding, *, orphan: bool = False) -> Job:
    """The row stays until the workload is as it was. With `orphan`, the workload is left alone."""
    if binding.written and not orphan and why_no_writes(binding.cluster):
        with suppress(Unavailable):  # A workload that is gone needs no write.
            orphan = not read_controller(binding.cluster, binding.namespace, binding.workload)
    return remove(viewer, binding, orphan=orphan)


@transaction.atomic
def remove(viewer: Viewer, binding: Binding, *, orphan: bool = False) -> Job:
    """As `delete`, without asking the cluster, so that it can be part of a transaction."""
    row = Binding.objects.filter(pk=binding.pk)
    writes = row.select_for_update().values_list("written", flat=True).first() and not orphan
    audit.store([_deletion(viewer, binding, orphan=orphan)])
    job = jobs.submit(viewer, REMOVE, {"binding": binding.pk}, binding.cluster)
    if writes:
        if why := why_no_writes(binding.cluster):
            hint = "To forget the binding and leave the workload patched, orphan it."
            raise Conflict(f"{why} {hint}", code="writes_disabled")
        row.update(deleting=True, error="", error_code="")
        feed.publish(binding.cluster_id, status.topics_of(binding))
    else:
        forget(binding)
    return job


def discard(viewer: Viewer, bindings: Sequence[Binding]) -> set[str]:
    """Within a transaction, delete those that were never written, and return their ids.

    They need no job, of which a user has only so many.
    """
    ids: set[str] = set()
    for some in chunks(bindings):
        rows = Binding.objects.select_for_update().filter(
            pk__in=[b.pk for b in some], written=False
        )
        ids.update(rows.values_list("pk", flat=True))
    unwritten = [binding for binding in bindings if binding.pk in ids]
    audit.store([_deletion(viewer, binding, orphan=False) for binding in unwritten])
    forget(*unwritten)
    return ids


@transaction.atomic
def forget(*bindings: Binding) -> None:
    for cluster_id, own in sorted(grouped(bindings, attrgetter("cluster_id")).items()):
        topics = {topic for binding in own for topic in status.topics_of(binding)}
        for ids in chunks(binding.pk for binding in own):
            Binding.objects.filter(pk__in=ids).delete()
            topics |= findings.settle(cluster_id, status.ORIGIN, ids, [])
        feed.publish(cluster_id, topics)


def record(viewer: Viewer, action: str, binding: Binding, reason: str = "", **sides: Any) -> None:
    audit.store([_entry(viewer, action, binding, reason, **sides)])


def _deletion(viewer: Viewer, binding: Binding, *, orphan: bool) -> AuditEntry:
    return _entry(viewer, "binding.delete", binding, before=binding.draft, after={"orphan": orphan})


def _entry(
    viewer: Viewer, action: str, binding: Binding, reason: str = "", **sides: Any
) -> AuditEntry:
    place: dict[str, Any] = {"cluster": binding.cluster, "namespace": binding.namespace}
    details = place | msgspec.to_builtins(sides)
    return audit.entry(viewer, action, str(binding), reason=reason, **details)
