"""Which symptoms a node shows, and whether they have lasted long enough to be reported."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from devices.findings.causes import RETURNS_WITHIN
from devices.health.rules import counts
from devices.health.rules.evidence import Episode, Memory, NodeEvidence, Trouble, Unit
from devices.inventory.slots import AgentState
from devices.repairs.rules.faults import GRACE, Statement

DOWN, SILENT, DEVICE, UNNAMED, MISSING = "down", "silent", "device", "unnamed", "missing"
# Less than the reconciler waits, so that a cause is reported before its effects.
BRIEF = timedelta(seconds=5)
# An agent is replaced in less than this, and a dead node has been called NotReady by then.
SILENCE = timedelta(seconds=30)
STARTING = timedelta(minutes=15)  # for a node that has booted to install its drivers
_LEAVING = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted")

Symptoms = Iterator[tuple[str, Trouble]]


class Verdict(NamedTuple):
    memory: Memory
    successors: dict[str, str]
    due: datetime | None  # when a symptom will have lasted long enough


def judge(node: NodeEvidence, memory: Memory, now: datetime, grace: timedelta | None) -> Verdict:
    grace = GRACE if grace is None else grace
    symptoms: dict[str, Trouble] = {}
    successors: dict[str, str] = {}
    if node.down:  # Nothing new is known of its devices, so their findings stand.
        symptoms = {
            k: t for k, t in memory.troubles.items() if t.raised and k not in (DOWN, SILENT)
        }
        symptoms |= _down(node, memory, now)
    else:
        if node.node:
            memory = replace(counts.with_counts(node, memory, now), was_ready=True)
        has = counts.present(node)
        short = {k: n - has.get(k, 0) for k, n in memory.counts.items() if n > has.get(k, 0)}
        memory, successors = counts.with_roster(node, memory, short, now)
        if node.node or not node.name or node.devices:
            symptoms = dict(_of_devices(node, memory, short if node.node else {}, now))
        if node.agent == AgentState.SILENT and (node.hears_agents or SILENT in memory.troubles):
            symptoms[SILENT] = Trouble(since=now)

    lately = {k: past for k, past in memory.lately.items() if now - past.until < RETURNS_WITHIN}
    lately |= {
        k: Episode(t.since, now)
        for k, t in memory.troubles.items()
        if t.raised and k not in symptoms
    }
    troubles, waits = {}, []
    for key, trouble in symptoms.items():
        earlier = memory.troubles.get(key, trouble)
        report_at = _report_at(node, key, replace(trouble, since=earlier.since), grace)
        raised = earlier.raised or report_at <= now
        # One that returns is the same finding, and keeps its onset and so its victims.
        since = lately.pop(key, earlier).since if raised else earlier.since
        troubles[key] = replace(trouble, since=since, raised=raised)
        waits += [] if raised else [report_at]
    memory = replace(memory, troubles=troubles, lately=lately)
    return Verdict(memory, successors, min(waits, default=None))


def _report_at(node: NodeEvidence, key: str, trouble: Trouble, grace: timedelta) -> datetime:
    if key == SILENT:
        return trouble.since + min(SILENCE, grace)
    if key.startswith(MISSING) and trouble.count == trouble.total:
        # A restart of the kubelet or the driver looks the same, for a while.
        booted = min(node.ready.last_transition_time or trouble.since - STARTING, trouble.since)
        return max(trouble.since + grace, booted + STARTING)
    return trouble.since + min(BRIEF, grace)


def _down(node: NodeEvidence, memory: Memory, now: datetime) -> Symptoms:
    """Not a node that is still joining, is being removed, or has no devices."""
    assert node.node
    leaving = any(taint.key in _LEAVING for taint in node.node.spec.taints)
    joining = node.ready.status == "False" and not memory.was_ready
    equipped = memory.counts or node.has_akri or any(counts.present(node).values())
    if equipped and not (joining or leaving or node.node.metadata.deletion_timestamp):
        yield DOWN, Trouble(since=now)


def _of_devices(
    node: NodeEvidence, memory: Memory, short: dict[str, int], now: datetime
) -> Symptoms:
    resources = {unit.resource for unit in node.devices} | memory.counts.keys()
    for resource in sorted(resources | {t.resource for t in memory.troubles.values()} - {""}):
        earlier = {k: t for k, t in memory.troubles.items() if t.resource == resource}
        if resource in node.unsure:
            yield from ((key, trouble) for key, trouble in earlier.items() if trouble.raised)
        else:
            yield from _Resource(node, memory, resource, short.get(resource, 0), now).symptoms()


class _Resource:
    """A node's devices of one plugin's resource, or of one DRA driver."""

    def __init__(
        self, node: NodeEvidence, memory: Memory, name: str, short: int, now: datetime
    ) -> None:
        self.node, self.memory, self.name, self.short, self.now = node, memory, name, short, now
        status = node.node.status if node.node else None
        self.capacity = counts.of_plugins(status.capacity if status else {}).get(name, 0)
        self.allocatable = counts.of_plugins(status.allocatable if status else {}).get(name, 0)
        self.units = [unit for unit in node.devices if unit.resource == name]
        self.replicas = counts.replicas(memory, name)

    def symptoms(self) -> Symptoms:
        # A kubelet lists a held device even when it is gone, but no longer counts it.
        uncounted = self.short > 0 and self.capacity == self.allocatable
        lingering = [
            u for u in self.units if u.withdrawn or (u.of_plugin and u.ailments and uncounted)
        ]
        left = [pk for pk, seen in self.memory.absent.items() if seen.resource == self.name]
        gone = [*(unit.id for unit in lingering), *left] if self.short else []
        failed = [pk for pk in gone if self._standing(DEVICE, pk)]
        for pk in failed:
            yield f"{DEVICE} {pk}", replace(self.memory.troubles[f"{DEVICE} {pk}"], gone=True)
        yield from self._unhealthy([u for u in self.units if u.ailments and u not in lingering])
        yield from self._unnamed()
        yield from self._missing([pk for pk in gone if pk not in failed], len(failed))

    def _standing(self, what: str, name: str) -> bool:
        earlier = self.memory.troubles.get(f"{what} {name}")
        return earlier is not None and earlier.raised

    def _trouble(self, count: int, total: int) -> Trouble:
        return Trouble(since=self.now, resource=self.name, count=count, total=total)

    def _unhealthy(self, ailing: list[Unit]) -> Symptoms:
        for unit in ailing:
            # When a plugin stops, all its devices turn unhealthy. That is `plugin_gone`.
            all_at_once = unit.of_plugin and len(ailing) == len(self.units) > 1 and self._none_left
            if all_at_once and not self._standing(DEVICE, unit.id):
                continue
            if unit.of_plugin and self.node.agent != AgentState.FRESH and self._all_healthy:
                continue  # The Node's status is newer than the agent's last report.
            trouble = self._trouble(1, len(self.units))
            yield (
                f"{DEVICE} {unit.id}",
                replace(trouble, device_id=unit.id, statements=unit.ailments),
            )

    @property
    def _none_left(self) -> bool:
        return not self.allocatable or self.node.agent == AgentState.FRESH

    @property
    def _all_healthy(self) -> bool:
        return self.capacity == self.allocatable

    def _unnamed(self) -> Symptoms:
        """The kubelet counts unhealthy devices. Only an agent that saw one well can name it."""
        key = f"{UNNAMED} {self.name}"
        named = sum(unit.slots for unit in self.units if unit.ailments)
        healthy = sum(unit.slots for unit in self.units) - named
        lagging = self.node.agent == AgentState.FRESH and self.units and healthy != self.allocatable
        if lagging or (self.capacity and not self.allocatable):
            if self._standing(UNNAMED, self.name):
                yield key, self.memory.troubles[key]
        elif (count := self.capacity - self.allocatable - named) > 0:
            counted = f"{self.allocatable} of {self.capacity} {self.name} are allocatable."
            trouble = self._trouble(self._devices(count), self._devices(self.capacity))
            yield key, replace(trouble, statements=(Statement(f"Node {self.node.name}", counted),))

    def _missing(self, absent: list[str], explained: int) -> Symptoms:
        had = self.memory.counts.get(self.name, 0)
        uninstalled = self.short == had and self.name not in self.node.offered_elsewhere
        if (count := self._devices(self.short) - explained) > 0 and not uninstalled:
            trouble = self._trouble(count, self._devices(had) - explained)
            yield f"{MISSING} {self.name}", replace(trouble, absent=tuple(sorted(absent)))

    def _devices(self, ids: int) -> int:
        return -(-ids // self.replicas)
