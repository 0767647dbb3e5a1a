"""Whether an account has the rights that Slotboard uses, by the API server's own word."""

from collections.abc import Iterator

from controlplane import kube
from controlplane.doctor import Level, Note
from controlplane.kube import access
from controlplane.manifests import rights
from controlplane.manifests.objects import NAMESPACE
from controlplane.sync.resources import RESOURCES
from devices.inventory.events import Kind
from devices.inventory.scheduling import OPTIONAL_KINDS


def check(client: kube.Client, *, writes: bool) -> Iterator[Note]:
    reading = [
        *access.denied(client, rights.READ),
        *access.denied(client, rights.READ_LEASES, NAMESPACE),
    ]
    optional = [right for right in reading if _only_predictions_need(right)]
    needed = [right for right in reading if right not in optional]
    if needed or not optional:
        yield _note("read", needed, "slotboard manifests access")
    if optional:
        text = f"Some verdicts are unknown, as the account may not {'; '.join(optional)}."
        fix = "Grant these: apply `slotboard manifests access` again, or upgrade the chart."
        yield Note(Level.WARN, text, fix)
    if writes:
        writing = list(access.denied(client, rights.WRITE))
        yield _note("write", writing, "slotboard manifests access --allow-writes")


def _only_predictions_need(right: str) -> bool:
    verbs, _, name = right.rpartition(" ")
    if name == RESOURCES[Kind.CLAIM_TEMPLATES].name and "get" in verbs:
        return False  # The webhook reads templates too.
    optional = {RESOURCES[kind].name for kind in OPTIONAL_KINDS}
    return name in optional | {"replicasets.apps", "jobs.batch"}


def _note(what: str, denied: list[str], command: str) -> Note:
    if not denied:
        return Note(Level.OK, f"The account has every {what} right that Slotboard uses.")
    fix = f"Grant these, or connect with the account that `{command}` makes."
    return Note(Level.FAIL, f"The account may not {'; '.join(denied)}.", fix)
