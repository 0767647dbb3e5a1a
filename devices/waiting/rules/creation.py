"""Why a controller's pods are not created: a ResourceQuota, or a team's limit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from devices.errors import Invalid, Unavailable
from devices.inventory.names import DNS_LABEL, DNS_NAME
from devices.inventory.objects import Condition, Metadata, OwnerReference, Pod, owner_of
from devices.manifests.kinds import dig
from devices.manifests.workloads import read_manifests
from devices.scheduler.quota import Shortfall, shown
from devices.scheduler.reasons import Reason
from devices.text.wording import listing, several
from devices.topology.verdict import NEVER, NOT_NOW, Remedy
from devices.waiting.rules.diagnosis import UNKNOWN, Diagnosis, Stage

KINDS = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")
_JOB_ENDS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
RETRY = "Its controller backs off, so it may take up to 17 minutes to try again."


class Controller(NamedTuple):
    """It keeps nothing of the template but what scheduling reads."""

    owner: tuple[str, str]
    missing: int = 0  # pods that it wants, and has not created; 0 also if that is not known
    pod: Pod | None = None


def can_ask_for(namespace: str, kind: str, name: str) -> bool:
    """Anyone who may create an Event chooses these names, and they go into a request's path."""
    return bool(kind in KINDS and DNS_LABEL.fullmatch(namespace) and DNS_NAME.fullmatch(name))


def controller_of(kind: str, raw: dict[str, Any]) -> Controller:
    """Raises Unavailable if it is malformed."""
    try:
        metadata = msgspec.convert(raw.get("metadata"), Metadata)
        labels = dig(raw, "spec", "template", "metadata", "labels") or {}
        labels = msgspec.convert(labels, dict[str, str])
        missing = 0 if metadata.deletion_timestamp else _missing(kind, raw)
    except msgspec.ValidationError as error:
        raise Unavailable(f"The {kind} cannot be read: {error}") from None
    try:
        pod = read_manifests(raw | {"kind": kind})[0].pod
    except Invalid:
        pod = None
    # Its workload is the one that its pods would have.
    itself = OwnerReference(kind, metadata.name, controller=True)
    owner = owner_of(Metadata(labels=labels, owner_references=(itself,)), "Pod")
    return Controller(owner, missing, pod)


def _missing(kind: str, raw: dict[str, Any]) -> int:
    def number(*path: str, default: int = 0) -> int:
        return value if isinstance(value := dig(raw, *path), int) else default

    if kind == "DaemonSet":
        wanted = number("status", "desiredNumberScheduled")
        return wanted - number("status", "currentNumberScheduled")
    if kind != "Job":
        return number("spec", "replicas") - number("status", "replicas")
    conditions = msgspec.convert(dig(raw, "status", "conditions") or [], list[Condition])
    ended = any(each.type in _JOB_ENDS and each.status == "True" for each in conditions)
    if ended or dig(raw, "spec", "suspend"):
        return 0
    at_once, done = number("spec", "parallelism", default=1), number("status", "succeeded")
    left = number("spec", "completions", default=0 if done else at_once) - done
    return min(at_once, left) - number("status", "active")


def diagnose(missing: int | None, shortfalls: Sequence[Shortfall] | None) -> Diagnosis:
    """`shortfalls` is None if the pod, or the limits, are not known."""
    pods = several(missing, "pod") if missing else "Its pods"
    if shortfalls is None:
        return Diagnosis(
            Stage.QUOTA, UNKNOWN, f"A quota keeps {pods.lower()} from being created.", UNKNOWN
        )
    if not shortfalls:
        text = f"A quota refused {pods.lower()}, and has room for one now."
        return Diagnosis(Stage.QUOTA, "retrying", text, next_step=RETRY)
    first = min(shortfalls, key=lambda each: each.each <= each.limit)
    limit, used, each = (shown(first.key, n) for n in (first.limit, first.used, first.each))
    text = (
        f"{pods} cannot be created: {first.owner} allows {limit} {first.key}, "
        f"{used} {'is' if used == '1' else 'are'} in use, and a pod needs {each}."
    )
    needed = {short: _quantity(short, missing or 1) for short in shortfalls}
    raised = listing([f"{s.key} in {s.owner} to {value}" for s, value in needed.items()])
    return Diagnosis(
        Stage.QUOTA,
        "team_limit" if first.owner.startswith("team ") else "resource_quota",
        text,
        NEVER if first.each > first.limit else NOT_NOW,
        RETRY,
        (Remedy("quota", f"raise {raised}", resource=first.key, value=needed[first]),),
    )


def unstated(reason: Reason) -> Diagnosis:
    """For a quota that wants a request or limit that the pod leaves out."""
    text = f"Its pods cannot be created: {reason.text}."
    return Diagnosis(Stage.QUOTA, "resource_quota", text, NEVER, "Add that to each container.")


def _quantity(short: Shortfall, pods: int) -> str:
    """Exact, where `shown` would round down."""
    count = short.used + pods * short.each
    if short.key.rpartition(".")[2] == "cpu":
        return f"{count}m" if count % 1000 else str(count // 1000)
    return f"{count >> 20}Mi" if count and not count % (1 << 20) else str(count)
