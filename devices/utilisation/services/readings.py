"""Storing what a Prometheus has measured."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from devices.chunks import chunks
from devices.core import feed
from devices.core.bulk import Row
from devices.core.mirror import mirror
from devices.inventory.events import Kind
from devices.models import Device, GpuUsage, IdleHold, Pod, Prometheus, Sighting
from devices.models.observed import stable_id
from devices.utilisation.queries import TOPIC
from devices.utilisation.rules import Measurements, Usage

READ_EVERY = timedelta(seconds=60)


class _Holder(NamedTuple):
    namespace: str
    pod: str
    uid: str
    seen_since: datetime


def take_due() -> list[int]:
    """The ids of those to read now. Each is given to one caller only."""
    now = timezone.now()
    real = Prometheus.objects.filter(cluster__paused=False, cluster__demo=False)
    due = real.filter(Q(asked_at=None) | Q(asked_at__lte=now - READ_EVERY))
    return [pk for pk in due.values_list("pk", flat=True) if due.filter(pk=pk).update(asked_at=now)]


@transaction.atomic
def record_failure(source: Prometheus, reason: str) -> None:
    if Prometheus.objects.filter(pk=source.pk).exclude(error=reason).update(error=reason):
        feed.publish(source.cluster_id, [TOPIC])


def record(source: Prometheus, measured: Measurements, at: datetime) -> None:
    """`source` is as it was before this reading, whose range must begin by its `read_at`."""
    place: dict[str, Any] = {"cluster_id": source.cluster_id}
    holders = _holders(source.cluster_id)
    usages = dict(_usages(source, measured, holders))
    rows = [
        place | {"id": device_id, "percent": usage.percent, "idle_since": usage.idle_since}
        for device_id, usage in usages.items()
    ]
    holds = [place | row for row in _idle_holds(source, usages, holders)]
    with transaction.atomic():
        unchanged = Prometheus.objects.filter(pk=source.pk, read_at=source.read_at)
        if unchanged.update(read_at=at, error=""):
            mirror(GpuUsage, place, rows)
            mirror(IdleHold, place, holds)
            feed.publish(source.cluster_id, [TOPIC])


def _holders(cluster_id: int) -> dict[str, list[_Holder]]:
    seen = Sighting.objects.filter(cluster=cluster_id).exclude(pod="")
    holders = defaultdict(list)
    for device_id, *holder in seen.values_list(
        "slot__device_id", "namespace", "pod", "pod_uid", "since"
    ):
        holders[device_id].append(_Holder._make(holder))
    return holders


def _usages(
    source: Prometheus, measured: Measurements, holders: dict[str, list[_Holder]]
) -> Iterator[tuple[str, Usage]]:
    idle = GpuUsage.objects.filter(cluster=source.cluster_id).exclude(idle_since=None)
    was_idle = dict(idle.values_list("id", "idle_since"))
    devices = Device.objects.filter(cluster=source.cluster_id)
    rows = devices.values_list("id", "resource", "name", "node", "properties")
    for device_id, resource, name, node, properties in rows:
        pods = [(holder.namespace, holder.pod) for holder in holders.get(device_id, ())]
        if usage := measured.usage(resource, str(properties.get("uuid", name)), node, pods):
            if usage.idle_since and source.read_at and usage.idle_since <= source.read_at:
                # This run began by the last reading, so it continues the one found then.
                usage = Usage(usage.percent, was_idle.get(device_id, usage.idle_since))
            yield device_id, usage


def _idle_holds(
    source: Prometheus, usages: dict[str, Usage], holders: dict[str, list[_Holder]]
) -> Iterator[Row]:
    held = [
        (device_id, holder, usage.idle_since)
        for device_id, usage in usages.items()
        if usage.idle_since
        for holder in holders.get(device_id, ())
    ]
    # A pod may have held its GPU for long before we first saw it.
    ids = {stable_id(source.cluster.name, Kind.PODS, holder.uid) for _, holder, _ in held}
    started = {
        pod.uid: pod.parsed.status.start_time
        for some in chunks(ids)
        for pod in Pod.objects.filter(pk__in=some).only("uid", "body")
    }
    for device_id, holder, idle_since in held:
        yield {
            "id": stable_id(device_id, holder.namespace, holder.pod),
            "device_id": device_id,
            "namespace": holder.namespace,
            "pod": holder.pod,
            "pod_uid": holder.uid,
            "since": max(idle_since, started.get(holder.uid) or holder.seen_since),
        }
