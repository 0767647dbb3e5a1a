"""How pods ended, and whether their failures gather on one device."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from devices.chunks import grouped
from devices.health.rules.evidence import Hold, Unit
from devices.inventory.objects import Pod, condition_of

LOOK_BACK = timedelta(days=7)
MIN_FAILURES = 3
MIN_WORKLOADS = 2
MIN_NEIGHBOURS = 3  # pods
MIN_SHARE = 0.5
TIMES_AS_OFTEN = 4
SETTLED = timedelta(minutes=10)  # after which a pod that still runs counts as not failing
MAX_REASON = 60
_NOT_THE_DEVICE = ("OOMKilled", "ContainerStatusUnknown", "Unknown")  # the last, after a reboot
_SCHEDULED = re.compile(r"-\d{8,}$")  # a CronJob's Jobs are one workload


class Ending(NamedTuple):
    text: str
    crashed: bool = False  # it failed by itself, in a way that a device could cause


def ending_of(pod: Pod) -> Ending:
    """Of a pod that has finished, or is gone."""
    status, disruption = pod.status, condition_of(pod.status.conditions, "DisruptionTarget")
    if status.phase == "Succeeded" and not pod.metadata.deletion_timestamp:
        return Ending("succeeded")
    if disruption.status == "True":
        return Ending(f"evicted ({disruption.reason[:MAX_REASON] or 'no reason given'})")
    if pod.metadata.deletion_timestamp or not pod.finished:
        return Ending("deleted")  # Being stopped makes most containers fail.
    if status.reason:
        return Ending(f"failed ({status.reason[:MAX_REASON]})")
    states = (
        c.state.terminated for c in (*status.init_container_statuses, *status.container_statuses)
    )
    last = next((each for each in states if each and each.exit_code), None)
    if last is None:
        return Ending("failed", crashed=True)
    why = "" if last.reason in ("", "Error") else f" ({last.reason[:MAX_REASON]})"
    return Ending(
        f"failed with exit code {last.exit_code}{why}", last.reason not in _NOT_THE_DEVICE
    )


def looped_at(pod: Pod) -> datetime | None:
    """Its latest crash that a device could cause. A stored pod has only those of crash loops."""
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    ends = (each.last_state.terminated for each in statuses)
    crashes = (e.finished_at for e in ends if e and e.reason not in _NOT_THE_DEVICE)
    return max(filter(None, crashes), default=None)


class Outlier(NamedTuple):
    units: list[Unit]  # several, if the same pods held them all
    failed: list[Hold]
    pods: int
    workloads: int
    neighbours_failed: int
    neighbours_pods: int


def outliers(units: Iterable[Unit], holds: Iterable[Hold], now: datetime) -> Iterator[Outlier]:
    """Worst first. A pod that held several devices counts against only the worst of them."""
    told = (h for h in holds if h.ending or h.crashed or (not h.until and now - h.since >= SETTLED))
    judged = grouped(told, lambda hold: hold.device_id)
    for alike in grouped(units, lambda unit: unit.resource).values():
        pods = {
            u.id: {h.uid: h for h in judged.get(u.id, ()) if not u.back_at or h.since > u.back_at}
            for u in alike
        }
        while found := _worst(alike, pods):
            yield found
            blamed = set(pods[found.units[0].id])
            pods = {
                pk: {k: h for k, h in own.items() if k not in blamed} for pk, own in pods.items()
            }


def _worst(units: list[Unit], pods: dict[str, dict[str, Hold]]) -> Outlier | None:
    everyone = {uid: hold for own in pods.values() for uid, hold in own.items()}
    failures = {pk: [hold for hold in own.values() if hold.crashed] for pk, own in pods.items()}
    for unit in sorted(units, key=lambda u: (-len(failures[u.id]), len(pods[u.id]), u.name)):
        own, failed = pods[unit.id], failures[unit.id]
        if len(failed) < MIN_FAILURES:
            break
        workloads = len({(hold.namespace, _SCHEDULED.sub("", hold.workload)) for hold in failed})
        others = [hold.crashed for uid, hold in everyone.items() if uid not in own]
        if workloads < MIN_WORKLOADS or len(others) < MIN_NEIGHBOURS:
            continue
        if len(failed) / len(own) >= max(MIN_SHARE, TIMES_AS_OFTEN * sum(others) / len(others)):
            twins = [u for u in units if u is not unit and pods[u.id].keys() == own.keys()]
            return Outlier([unit, *twins], failed, len(own), workloads, sum(others), len(others))
    return None
