"""What the rules return, and the memory that lets them tell a fault from a passing moment."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum

from devices.inventory.base import Value
from devices.inventory.slots import SlotState
from devices.repairs.rules.evidence import NodeEvidence, PodName
from devices.repairs.rules.plans import Plan
from devices.text import wording

# Akri's own clean-up gets its turn first: 20 s from 0.13 on, 300 s before.
GRACE = timedelta(seconds=90)
OLD_GRACE = timedelta(seconds=360)
SKEW = timedelta(seconds=10)  # between watches, or between a change and the Node's status
LOOK_AGAIN = timedelta(seconds=1)
MAX_NAMED = 5


class FaultKind(StrEnum):
    LEAK = "leak"
    SETTLING = "settling"
    NO_EVIDENCE = "no_evidence"
    BLOCKED = "blocked"
    UNRECORDED = "unrecorded"
    LOST_MAPPING = "lost_mapping"
    WRONG_OWNER = "wrong_owner"
    DOUBLE_USE = "double_use"
    NODE_GONE = "node_gone"
    STALE_PEER = "stale_peer"
    STUCK_DELETION = "stuck_deletion"
    SHRUNK = "shrunk"
    CAPACITY_DRIFT = "capacity_drift"
    MALFORMED = "malformed"
    RECREATED = "recreated"
    PATH_MOVED = "path_moved"
    REPEATED_REQUEST = "repeated_request"
    REPAIR_RACE = "repair_race"
    UNHEALTHY_WHILE_HELD = "unhealthy_while_held"
    VANISHED = "vanished"
    PLUGIN_GONE = "plugin_gone"


class Level(IntEnum):
    INFO = 1
    WARNING = 2
    CRITICAL = 3


class Statement(Value, frozen=True):
    witness: str
    says: str


class Fault(Value, frozen=True, kw_only=True):
    """Nothing in it reads a clock, so it is equal for as long as the cluster is."""

    kind: FaultKind
    level: Level
    subject: str
    message: str
    next_step: str
    statements: tuple[Statement, ...]
    key: str = ""  # tells apart faults of one kind and subject
    node: str = ""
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


def listing(items: Iterable[object]) -> str:
    """`a`, `a and b`, or `a, b, c, d, e and 3 more`."""
    return wording.listing(list(items), most=MAX_NAMED)


def kubelet(node: str, says: str) -> Statement:
    return Statement(f"Kubelet on {node}", says)


def api_server(says: str) -> Statement:
    return Statement("API server", says)
