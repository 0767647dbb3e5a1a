"""Why a check does not pass a node."""

from devices.inventory.base import Value
from devices.topology.verdict import PodName

# The checks, in the order in which they are made. The scheduler knows nothing of the last two.
CHECKS = (
    "creation",
    "constraints",
    "totals",
    "volumes",
    "spread",
    "affinity",
    "dra",
    "slots",
    "kubelet",
)
CREATION, CONSTRAINTS, TOTALS, VOLUMES, SPREAD, AFFINITY, DRA, SLOTS, KUBELET = CHECKS


class Reason(Value, frozen=True):
    check: str
    text: str  # a sentence without its full stop. It names no other pod
    sure: bool = True  # if not, the check cannot tell
    lasting: bool = False  # no pod's leaving would change it
    held_by: tuple[PodName, ...] = ()  # who has what is missing; `text` then ends in "held"


def doubt(check: str, text: str) -> Reason:
    return Reason(check, text, sure=False)


def unread(check: str, plural: str) -> Reason:
    return doubt(check, f"Slotboard cannot read {plural}; `slotboard doctor` says why")


def worst(*reasons: Reason | None) -> Reason | None:
    """One no settles a node; otherwise one doubt does."""
    found = [reason for reason in reasons if reason]
    return next((reason for reason in found if reason.sure), found[0] if found else None)
