"""Recording how a write to a workload went."""

from django.db import transaction
from django.utils import timezone

from devices.access import Viewer
from devices.bindings.services import edits, status
from devices.core import feed
from devices.errors import Refusal
from devices.models import Binding


@transaction.atomic
def applied(viewer: Viewer, binding: Binding, taken_over: str) -> None:
    written = {"version": binding.version, "taken_over": taken_over}
    edits.record(viewer, "binding.written", binding, after=written)
    _note(binding, reached=True, error="", error_code="")


@transaction.atomic
def removed(viewer: Viewer, binding: Binding) -> None:
    edits.record(viewer, "binding.removed", binding)
    edits.forget(binding)


@transaction.atomic
def failed(viewer: Viewer, binding: Binding, refusal: Refusal) -> Refusal:
    """The binding stays, with the reason. Returns the refusal, for the job to fail with."""
    edits.record(viewer, "binding.write_failed", binding, refusal.detail)
    _note(binding, error=refusal.detail, error_code=refusal.code)
    return refusal


def _note(binding: Binding, **fields: object) -> None:
    unchanged = Binding.objects.filter(pk=binding.pk, version=binding.version)
    unchanged.update(check_at=timezone.now(), **fields)
    feed.publish(binding.cluster_id, status.topics_of(binding))
