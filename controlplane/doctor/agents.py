"""Whether each node has an agent that is alive and can read all that it needs."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Generic, TypeVar

import msgspec

from controlplane import kube
from controlplane.doctor import Level, Note, some
from controlplane.sync.resources import RESOURCES
from devices.core.times import read_time
from devices.inventory.events import Kind
from devices.inventory.objects import Lease, Node
from devices.inventory.quantity import is_extended
from devices.inventory.report import NodeReport

T = TypeVar("T")

INSTALL = "Run `slotboard manifests agent --image IMAGE | kubectl apply -f -`."
LOOK = "Look at its pod: `kubectl -n slotboard get pods -o wide`, then `kubectl logs`."


class _Continue(msgspec.Struct):
    token: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct, Generic[T]):
    metadata: _Continue
    items: list[T]


def check(client: kube.Client, now: datetime) -> Iterator[Note]:
    nodes = _list(client, Kind.NODES, Node)
    try:
        reports = {each.metadata.name: each for each in _list(client, Kind.REPORTS, NodeReport)}
    except kube.NotFound:
        yield Note(Level.WARN, "The agent is not installed, so there are only counts.", INSTALL)
        return
    alive = {each.metadata.name for each in _list(client, Kind.LEASES, Lease) if _holds(each, now)}
    with_devices = {n.metadata.name for n in nodes if any(map(is_extended, n.status.capacity))}

    if working := alive & reports.keys():
        yield Note(Level.OK, f"Agents report from {len(working)} of {len(nodes)} nodes.")
    if missing := with_devices - reports.keys():
        yield Note(Level.WARN, f"No agent has reported the devices of {some(missing)}.", LOOK)
    if silent := reports.keys() - alive:
        text = f"The agent is silent on {some(silent)}, unless a clock is wrong."
        yield Note(Level.FAIL, text, LOOK)
    unread: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, whole in reports.items():
        for problem in whole.report.problems:
            unread[problem.source][name] = problem.message
    for source, messages in unread.items():
        text = f"The agent cannot read {source} on {some(messages)}: {messages[min(messages)]}"
        yield Note(Level.WARN, text, "Check the paths for your distribution in docs/agent.md.")


def _holds(lease: Lease, now: datetime) -> bool:
    with suppress(ValueError):
        age = now - read_time(lease.spec.renew_time, UTC)
        return age < timedelta(seconds=lease.spec.lease_duration_seconds)
    return False


def _list(client: kube.Client, kind: Kind, shape: type[T]) -> list[T]:
    resource, items = RESOURCES[kind], []
    params = {"limit": 500, "labelSelector": resource.label_selector, "continue": None}
    while True:
        answer = client.request("GET", resource.paths()[0], params=params)
        page = msgspec.json.decode(answer, type=_Page[shape])  # type: ignore[valid-type]
        items += page.items
        if not page.metadata.token:
            return items
        params["continue"] = page.metadata.token
