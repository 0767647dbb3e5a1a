"""A worker's hold on a running repair. Progress is stored before each write, so a crash resumes."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any, Self

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from devices.access import Viewer
from devices.core import audit, feed
from devices.core.writes import require_writes
from devices.findings import services as findings
from devices.findings.rules import FindingKind, Found
from devices.models import AuditEntry, Cluster, ReconcileRequest, Repair
from devices.repairs.rules.faults import Statement
from devices.repairs.rules.repair import End, Phase, Progress, Send

ORIGIN = "repairs"
HOLD = timedelta(seconds=10)  # after this long without a sign of life, another worker carries on


class TakenOver(Exception):
    """Another worker has the repair now."""


def due() -> list[str]:
    return list(Repair.objects.filter(due_at__lte=timezone.now()).values_list("pk", flat=True))


class Turn:
    """Every method raises TakenOver. A former holder's late write fails on its resource version."""

    def __init__(self, repair: Repair) -> None:
        self.repair = repair

    @classmethod
    @transaction.atomic
    def take(cls, repair_id: str) -> Self | None:
        now, row = timezone.now(), Repair.objects.filter(pk=repair_id)
        # Its waits begin again, since nobody was watching in the meantime.
        ours = {"turn": F("turn") + 1, "due_at": now + HOLD, "phase_since": now}
        if not row.filter(due_at__lte=now).update(**ours):
            return None
        return cls(row.select_related("cluster", "finding").get())

    @transaction.atomic
    def wait(self, progress: Progress, why: str) -> None:
        news = why != self.repair.message
        self._save(phase=progress.phase, phase_since=progress.since, message=why)
        if news:
            self._publish()

    @transaction.atomic
    def announce(self, step: Send) -> AuditEntry:
        """The audit log hears of a write first: one that got no answer may still have happened."""
        write, repair = step.write, self.repair
        if step.progress.phase != Phase.VERIFYING:  # What is half done is finished or undone.
            require_writes(Cluster.objects.get(pk=repair.cluster_id))
        self._save(
            phase=step.progress.phase, phase_since=step.progress.since, message=write.purpose
        )
        noun = "finalizer" if "finalizers" in write.before else "slot"
        entry = self._audit(f"{noun}.{write.verb}", write.before, write.after, repair.reason)
        self._publish()
        return entry

    @transaction.atomic
    def rejected(self, entry: AuditEntry, why: str, *, race: bool) -> None:
        """The API server turned an announced write down."""
        self._save(races=self.repair.races + race)
        entry.action, entry.after, entry.reason = f"{entry.action}.rejected", entry.before, why
        entry.save()
        self._publish(self._settle([self._race(why)]) if race else set())

    @transaction.atomic
    def end(self, end: End) -> None:
        now = timezone.now()
        # First, in the order of the reconciler's locks.
        ReconcileRequest.objects.filter(pk=self.repair.finding.scope).update(due_at=now)
        self._save(outcome=end.outcome, message=end.why, finished_at=now, due_at=None)
        self._audit(f"repair.{end.outcome}", None, None, end.why)
        self._publish(self._settle([]))

    def release(self, pause: timedelta = timedelta(0)) -> None:
        self._save(due_at=timezone.now() + pause)

    def _save(self, **fields: Any) -> None:
        fields = {"due_at": timezone.now() + HOLD} | fields
        if not Repair.objects.filter(pk=self.repair.pk, turn=self.repair.turn).update(**fields):
            raise TakenOver
        for name, value in fields.items():
            setattr(self.repair, name, value)

    def _audit(self, action: str, before: Any, after: Any, reason: str) -> AuditEntry:
        finding = self.repair.finding
        return audit.record(
            Viewer(frozenset(), name=self.repair.author),
            action,
            finding.subject,
            cluster=self.repair.cluster,
            before=before,
            after=after,
            reason=reason or f"Repair of a finding: {finding.message}",
        )

    def _race(self, why: str) -> Found:
        finding = self.repair.finding
        return Found(
            scope=self.repair.pk,
            kind=FindingKind.REPAIR_RACE,
            subject=finding.subject,
            message=f"The repair of {finding.subject} lost a race with another writer.",
            evidence={
                "statements": [
                    Statement("The repair", self.repair.message),
                    Statement("API server", why),
                ]
            },
            node=finding.node,
            device_id=finding.device_id,
            slot_id=finding.slot_id,
        )

    def _settle(self, found: list[Found]) -> set[str]:
        return findings.settle(self.repair.cluster_id, ORIGIN, [self.repair.pk], found)

    def _publish(self, topics: Collection[str] = ()) -> None:
        own = ["repairs", f"finding:{self.repair.finding_id}"]
        feed.publish(self.repair.cluster_id, [*own, *topics])
