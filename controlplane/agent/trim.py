"""Keeps a report within what etcd stores. Some plugins offer an id for each MiB of a GPU."""

from collections import Counter

import msgspec
from msgspec.structs import replace

from devices.inventory.report import Grant, Problem, Report

MAX_REPORT_BYTES = 2**20


def trimmed(report: Report) -> Report:
    """The report, less its largest resources if it would not fit with them."""
    if _fits(report):
        return report
    for resource, count in Counter(device.resource for device in report.devices).most_common():
        report = _without(report, resource, count)
        if _fits(report):
            break
    return report


def _fits(report: Report) -> bool:
    return len(msgspec.json.encode(report)) <= MAX_REPORT_BYTES


def _without(report: Report, resource: str, count: int) -> Report:
    def others(grants: tuple[Grant, ...]) -> tuple[Grant, ...]:
        return tuple(
            replace(grant, devices={k: ids for k, ids in grant.devices.items() if k != resource})
            for grant in grants
        )

    message = f"{resource} is left out: its {count:,} ids do not fit in a report"
    return replace(
        report,
        devices=tuple(device for device in report.devices if device.resource != resource),
        listed=tuple(replace(pod, grants=others(pod.grants)) for pod in report.listed),
        checkpointed={uid: others(grants) for uid, grants in report.checkpointed.items()},
        problems=(*report.problems, Problem("size", message)),
    )
