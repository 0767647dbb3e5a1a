"""What the rules return, and the memory that lets them tell a fault from a passing moment."""

from datetime import datetime, timedelta

from devices.findings.rules import Found
from devices.inventory.base import Value
from devices.inventory.slots import SlotState
from devices.repairs.rules.evidence import NodeEvidence, PodName
from devices.repairs.rules.plans import Plan

# Akri's own clean-up gets its turn first: 20 s from 0.13 on, 300 s before.
GRACE = timedelta(seconds=90)
OLD_GRACE = timedelta(seconds=360)
SKEW = timedelta(seconds=10)  # between watches, or between a change and the Node's status
LOOK_AGAIN = timedelta(seconds=1)


class Statement(Value, frozen=True):
    witness: str
    says: str


class Fault(Found, frozen=True, kw_only=True):
    """A finding, with what it takes to place, colour and repair its slot.

    Nothing in it reads a clock, so it is equal for as long as the cluster is.
    """

    statements: tuple[Statement, ...]
    slot: str = ""
    resource: str = ""  # the slot's, if it is not of the Instance being judged
    pods: tuple[PodName, ...] = ()  # all that its text names
    colour: SlotState | None = None
    plan: Plan | None = None


class Memory(Value, frozen=True):
    """What one judgement leaves for the next of the same thing."""

    clocks: dict[str, datetime] = {}
    uid: str = ""
    booked: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()  # the bookings of the Instance's predecessor
    paths: dict[str, str] = {}  # by pod uid, the device nodes that it started with


class Judgement(Value, frozen=True):
    faults: list[Fault]
    memory: Memory
    due: datetime | None = None  # when time alone could change it


class Clocks:
    """How long each symptom has lasted. One that is not asked about again starts afresh."""

    def __init__(self, memory: Memory, now: datetime, grace: timedelta) -> None:
        self._started = memory.clocks
        self.now, self.grace, self.skew = now, grace, min(grace, SKEW)
        self.running: dict[str, datetime] = {}
        self.due: datetime | None = None

    def lasted(
        self, symptom: str, wait: timedelta, *witnesses: NodeEvidence, after: datetime | None = None
    ) -> bool:
        """Time counts only while the witnesses are heard: a silent node looks like an idle one."""
        started = self.running.setdefault(symptom, self._started.get(symptom, self.now))
        since = max(filter(None, [started, after, *(each.heard_since for each in witnesses)]))
        until = min((each.heartbeat_at or since for each in witnesses), default=self.now)
        if until - since >= wait:
            return True
        self.look_again(since + wait)
        return False

    def look_again(self, at: datetime) -> None:
        at = max(at, self.now + LOOK_AGAIN)
        self.due = min(self.due or at, at)


def kubelet(node: str, says: str) -> Statement:
    return Statement(f"Kubelet on {node}", says)


def api_server(says: str) -> Statement:
    return Statement("API server", says)
