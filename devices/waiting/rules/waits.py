"""A wait as the page, the API and `slotboard why` show it."""

import logging
from datetime import datetime, timedelta
from typing import Any, Self

from msgspec import Struct

from devices.errors import Unavailable
from devices.topology.verdict import NEVER, NOT_NOW, Remedy, cannot_judge
from devices.waiting.rules.diagnosis import ROOM, UNKNOWN, Blocker, Diagnosis, Queue, Stage
from devices.waiting.rules.waiters import Waiter

logger = logging.getLogger(__name__)

NOT_YET = "Slotboard has not explained this yet."
MAX_MESSAGE = 2000
DISAGREES_AFTER = timedelta(seconds=30)  # the scheduler tries again within 10 s of a change
DISAGREEMENT = (
    "Slotboard disagrees with the scheduler, which finds no node. It may have a plugin or an "
    "extender that Slotboard does not know of, or may not be running."
)
STAGES = {
    Stage.QUEUE: "In a queue",
    Stage.GATE: "At a gate",
    Stage.QUOTA: "Over quota",
    Stage.SCHEDULER: "No node",
    Stage.NUMA: "NUMA alignment",
    Stage.STARTING: "Starting",
}
OUTLOOKS = {NOT_NOW: "waiting can help", NEVER: "waiting will not help", UNKNOWN: "outlook unknown"}


class Waiting(Struct, frozen=True):
    """A workload, or a bare pod, some of whose pods have not started.

    `outlook` says whether waiting can help. `message` is Kubernetes' own, and `agrees` whether the
    scheduler too finds no node. A wait that is not `exact` lasted at least `seconds`.
    """

    id: str
    cluster: str
    namespace: str
    kind: str
    name: str
    team: str | None
    pods: int | None
    pod: str | None
    since: datetime
    until: datetime | None
    seconds: int
    exact: bool
    stage: Stage
    cause: str | None
    summary: str
    outlook: str
    message: str
    agrees: bool | None
    explained_at: datetime | None
    in_the_way: list[Blocker]
    remedies: list[Remedy]
    next_step: str
    nodes: list[str]
    funnel: dict[str, int]
    queue: Queue | None
    stale: bool
    last_seen: datetime | None

    @classmethod
    def of(cls, why: Diagnosis, **others: Any) -> Self:
        """The diagnosis must have been masked for its reader."""
        return cls(
            summary=why.summary,
            in_the_way=list(why.blockers),
            remedies=list(why.remedies),
            next_step=why.next_step,
            nodes=list(why.nodes),
            funnel=why.funnel,
            queue=why.queue,
            **others,
        )


def explained(waiter: Waiter) -> Diagnosis:
    """One odd object must not leave every other workload unexplained."""
    try:
        return waiter.explain()
    except Unavailable:
        raise
    except Exception:
        logger.exception("Could not explain why %s waits", "/".join(waiter.workload))
        why = cannot_judge("an internal error; see Slotboard's log")
        return Diagnosis(waiter.stage, UNKNOWN, why, UNKNOWN)


def agrees(diagnosis: Diagnosis, lasted: timedelta) -> bool | None:
    """With a scheduler that finds no node. `lasted` is for how long the cause is known to hold."""
    if diagnosis.stage not in (Stage.SCHEDULER, Stage.NUMA) or diagnosis.outlook == UNKNOWN:
        return None
    if diagnosis.cause != ROOM:
        return True
    return False if lasted > DISAGREES_AFTER else None
