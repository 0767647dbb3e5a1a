"""Why workloads of one shape wait."""

from collections.abc import Callable, Sequence
from datetime import datetime
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from devices.inventory.base import Value
from devices.text.wording import listing, several
from devices.topology.verdict import NOT_NOW, PodName, Remedy

UNKNOWN = "unknown"  # the third outlook, beside not_now and never
ROOM = "room"  # the cause when the engine finds a node that admits the pod
MAX_NAMED = 3


class Stage(StrEnum):
    QUEUE = "queue"
    GATE = "gate"
    QUOTA = "quota"
    SCHEDULER = "scheduler"
    NUMA = "numa"
    STARTING = "starting"


class Blocker(Struct, frozen=True):
    """A pod that holds what is short. `amount` is null for DRA devices."""

    pod: PodName
    node: str | None
    amount: int | None
    team: str | None
    idle_since: datetime | None


class Share(Value, frozen=True):
    """The holders of one namespace."""

    namespace: str
    team: str
    pods: int
    idle: int


class QueueQuota(Struct, frozen=True):
    """One resource of one flavor, in Kubernetes' units. Null is unknown, or no limit."""

    flavor: str
    node_labels: dict[str, str]
    resource: str
    requested: str
    used: str | None
    nominal: str
    borrowed: str | None
    borrowing_limit: str | None


class Queue(Struct, frozen=True):
    local_queue: str
    reason: str  # Kueue's
    cluster_queue: str | None = None
    cohort: str | None = None
    pending_workloads: int | None = None
    quotas: tuple[QueueQuota, ...] = ()


class Diagnosis(Value, frozen=True):
    stage: Stage
    cause: str
    summary: str  # names no other pod
    outlook: str = NOT_NOW
    next_step: str = ""  # advice that the engine cannot try
    remedies: tuple[Remedy, ...] = ()
    nodes: tuple[str, ...] = ()  # those that the summary is about
    funnel: dict[str, int] = {}
    blockers: tuple[Blocker, ...] = ()  # the first few, idle ones first
    shares: tuple[Share, ...] = ()  # of all of them
    queue: Queue | None = None
    aside: str = ""  # what follows the summary, and the sentence about the holders

    def masked(self, sees: Callable[[str], bool]) -> "Diagnosis":
        """Without the pods of namespaces that `sees` denies. Its summary says who holds what."""
        blockers = tuple(each for each in self.blockers if sees(each.pod.namespace))
        seen = [share for share in self.shares if share.namespace and sees(share.namespace)]
        hidden = sum(share.pods for share in self.shares) - sum(share.pods for share in seen)
        remedies = (r for r in self.remedies if all(sees(pod.namespace) for pod in r.pods))
        sentences = self.summary, _held_by(blockers, seen, hidden), self.aside
        return replace(
            self,
            summary=" ".join(filter(None, sentences)),
            aside="",
            blockers=blockers,
            shares=(),
            remedies=tuple(remedies),
        )

    @property
    def advice(self) -> str:
        steps = listing([remedy.summary for remedy in self.remedies], "or")
        return f"To start it, {steps}. {self.next_step}".rstrip() if steps else self.next_step


def _held_by(blockers: Sequence[Blocker], shares: Sequence[Share], hidden: int) -> str:
    total = sum(share.pods for share in shares)
    if not (total or hidden):
        return ""
    by_owner: dict[str, int] = {}
    for share in shares:
        owner = f"of team {share.team}" if share.team else f"in namespace {share.namespace}"
        by_owner[owner] = by_owner.get(owner, 0) + share.pods
    most_first = sorted(by_owner.items(), key=lambda pair: -pair[1])
    who = [f"{several(pods, 'pod')} {owner}" for owner, pods in most_first[:MAX_NAMED]]
    if total == len(blockers) <= MAX_NAMED:
        who = _by_name(blockers)
    if others := hidden + sum(pods for _, pods in most_first[MAX_NAMED:]):
        where = "another namespace" if others == 1 else "other namespaces"
        who.append(f"{several(others, 'pod')} in {where}")
    idle = sum(share.idle for share in shares)
    if total + hidden == 1:
        return f"The holder is {listing(who)}{'; it is idle' if idle else ''}."
    idlers = f"; {idle} of them {'is' if idle == 1 else 'are'} idle" if idle else ""
    return f"The holders are {listing(who)}{idlers}."


def _by_name(blockers: Sequence[Blocker]) -> list[str]:
    """A team that they share is named once."""
    one_team = len({each.team for each in blockers}) == 1
    return [
        f"{each.pod} (team {each.team})"
        if each.team and (not one_team or each is blockers[-1])
        else str(each.pod)
        for each in blockers
    ]
