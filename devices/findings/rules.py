"""Every kind of finding, with its title, severity and next step, and what a check reports."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

from devices.inventory.base import Value
from devices.inventory.severity import Severity

USUAL = "usual"


class Advice(NamedTuple):
    severity: Severity
    next_step: str  # may use {subject}, {node} and whatever the check puts in `Found.names`


def info(next_step: str) -> Advice:
    return Advice(Severity.INFO, next_step)


def warning(next_step: str) -> Advice:
    return Advice(Severity.WARNING, next_step)


def critical(next_step: str) -> Advice:
    return Advice(Severity.CRITICAL, next_step)


_FREE = "Free the slot."
_REUSABLE = " Until then its own node can still reuse it."
_OLD_AKRI = (
    "On Akri 0.12 and older, a repair could give two pods the slot, so leave it to Akri's agent. "
    "That fixes it within about five minutes, but only while every pod on {on} has its "
    "containers ready. Fix or delete the pods there that do not, and check the agent's log."
)
_RECREATE = "Recreate the Configuration."
_CHECK_PLUGIN = "Check the plugin's pod on {node}, and its log."
_FIND_DEVICES = (
    "Look for them on {node}, with lspci and in the kernel's log. If they were removed on purpose, "
    "accept the new count."
)
_MARKED = "It is out of service. Mark it back once it is mended or replaced."
_REVIVE = "Check {node} and its kubelet. Bring it back, or delete the Node."
_UPLOAD = "Upload a new kubeconfig under Clusters, Manage."


class FindingKind(StrEnum):
    """A row is the name in the API, the title, the usual advice, and advice for other cases."""

    heading: str  # the title; str has a method of that name
    cases: dict[str, Advice]

    def __new__(
        cls, name: str, heading: str, usual: Advice, others: dict[str, Advice] | None = None
    ) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.heading, kind.cases = name, heading, {USUAL: usual} | (others or {})
        return kind

    # Akri's slots
    LEAK = (
        "leak",
        "Leaked slot",
        warning(_FREE),
        {
            "reusable": info(_FREE + _REUSABLE),
            "old_akri": warning(_OLD_AKRI),
            "reusable_on_old_akri": info(_OLD_AKRI + _REUSABLE),
        },
    )
    SETTLING = (
        "settling",
        "Slot not released yet",
        info("Wait for Akri to reclaim the slot. If it does not, this becomes a leak."),
        {
            "by_instance_name": warning(
                "Akri never releases a slot that was asked for by its Instance's name. Run a pod "
                "that asks for {resource} on {on}, which can reuse it, or free it once it shows "
                "as a leak."
            ),
        },
    )
    NO_EVIDENCE = (
        "no_evidence",
        "Slot cannot be checked",
        warning("Check Slotboard's agent on {node}."),
        {"no_agent": info("Install Slotboard's agent on {node}.")},
    )
    BLOCKED = "blocked", "Blocked slot", warning("Remove the key.")
    UNRECORDED = (
        "unrecorded",
        "Slot in use but not booked",
        critical("Book the slot for {on} again."),
    )
    LOST_MAPPING = (
        "lost_mapping",
        "Device id matches no slot",
        warning("Restart the pod, so that Akri books a slot for it again."),
    )
    WRONG_OWNER = (
        "wrong_owner",
        "Slot booked for the wrong node",
        critical("Free the slot and book it as {booking}."),
        {
            "in_grace": critical(
                "Free the slot and book it as {booking}, "
                "once {nodes} reported so for the grace period."
            ),
            "old_akri": critical(_OLD_AKRI),
        },
    )
    DOUBLE_USE = (
        "double_use",
        "Slot used by two pods",
        critical("Choose the pod to keep, and delete the other."),
    )
    NODE_GONE = (
        "node_gone",
        "Slot booked for a missing node",
        warning(_FREE),
        {
            "in_grace": warning("Free the slot, once the grace period is over."),
            "not_ready": warning("Its pods may still run. Bring it back, or delete it."),
        },
    )
    SHRUNK = (
        "shrunk",
        "Slot beyond capacity",
        warning("Remove the key."),
        {
            "in_use": warning("Move the pod that uses it. The key can be removed after that."),
            "no_repair": warning(_RECREATE),
        },
    )
    MALFORMED = (
        "malformed",
        "Malformed booking",
        warning("Free the slot, if no pod uses it."),
        {"no_repair": warning(_RECREATE)},
    )

    # Akri's Instances and Configurations
    STALE_PEER = (
        "stale_peer",
        "Node does not offer a free slot",
        warning("Show the agents the release again, or restart Akri's agent on {node}."),
    )
    STUCK_DELETION = (
        "stuck_deletion",
        "Deletion is stuck",
        warning("Remove that finalizer, if {node} is gone for good."),
    )
    CAPACITY_DRIFT = (
        "capacity_drift",
        "Capacities disagree",
        warning("Recreate Configuration {configuration}: running agents keep the old value."),
    )
    RECREATED = (
        "recreated",
        "Instance recreated",
        info("Nothing, unless a slot now shows as unrecorded. Its history continues."),
    )
    PATH_MOVED = (
        "path_moved",
        "Device path changed",
        warning("Restart Akri's agent on {node}, and then the pod."),
    )
    REPEATED_REQUEST = (
        "repeated_request",
        "Device requested twice in one pod",
        warning("Ask for an Instance's own resource, or only in one container."),
    )
    REPAIR_RACE = (
        "repair_race",
        "Repair met a concurrent change",
        info("Nothing: Slotboard reads the object again, and decides again."),
    )

    # Health
    UNHEALTHY_DEVICE = (
        "unhealthy_device",
        "Unhealthy device",
        warning("Check the device, and mark it out of service until it is mended."),
        {
            "held": critical(
                "Move the pods that hold it: Kubernetes leaves them running. Then mark it out of "
                "service until it is mended."
            ),
            "harmed": critical("Tell its holders, and mark it out of service until it is mended."),
            "marked": warning(_MARKED),
            "marked_late": critical(_MARKED),
            "unnamed": warning("Read the log of the device plugin on {node} to learn which."),
        },
    )
    MISSING_DEVICES = (
        "missing_devices",
        "Node has fewer devices",
        warning(_FIND_DEVICES),
        {"held": critical(_FIND_DEVICES)},
    )
    FAILING_PODS = (
        "failing_pods",
        "Pods keep failing on one device",
        warning("Run diagnostics on it, and mark it suspect or out of service meanwhile."),
        {"marked": warning(f"{_MARKED} The mark alone keeps no pod off it: see its page.")},
    )
    NODE_DOWN = (
        "node_down",
        "Node down",
        warning(_REVIVE),
        {"held": critical(_REVIVE)},
    )
    AGENT_SILENT = (
        "agent_silent",
        "Agent silent",
        warning(
            "Read the log of its pod, in namespace slotboard. If it was removed on purpose, run: "
            "kubectl delete nodereport {node}"
        ),
    )

    # Device plugins and DRA
    VANISHED = (
        "vanished",
        "Device missing",
        critical("Check the device and its cable or driver, and restart the pod."),
        {
            "allocated": critical(
                "Check the device, and that driver {driver} runs. If the device is gone for "
                "good, delete the pods so that the claim is allocated again."
            ),
            "bound": critical("Bring it back, or bind another device."),
            "replaced": critical("Bind {successor} in its place: {reason}."),
        },
    )
    PLUGIN_GONE = (
        "plugin_gone",
        "Device plugin offers nothing",
        warning(_CHECK_PLUGIN),
        {"in_use": critical(_CHECK_PLUGIN)},
    )
    DOUBLE_ALLOCATION = (
        "double_allocation",
        "Device allocated twice",
        critical(
            "Delete the pods of a claim that should not have it. Then look for a second "
            "scheduler, or a tool that writes claims' status."
        ),
    )
    INCOMPLETE_POOL = (
        "incomplete_pool",
        "Incomplete DRA pool",
        warning("Read the log of driver {driver}, which publishes them."),
    )

    # Admission and scheduling. The remedies are worked out for each pod, by devices.topology.
    ADMISSION_FAILURES = (
        "admission_failures",
        "Kubelet refuses pods",
        warning("{remedies}"),
        {
            "runaway": critical("{remedies} Cordoning {node} stops the scheduler sending more."),
        },
    )
    WAITING_POD = (
        "waiting_pod",
        "Pod waiting for room",
        warning(
            "Autoscalers ignore extenders, so none will add a node for it. Add one yourself, or "
            "plan which pods to move."
        ),
    )
    CANNOT_START = "cannot_start", "Workload cannot start", warning("{remedies}")
    ASSUMED_LEAK = (
        "assumed_leak",
        "Bound pod never reported",
        info("If this recurs, look for restarts of Slotboard and timeouts of the API server."),
        {
            "bound": warning(
                "Check the node's kubelet. The pod counts against the node until it is deleted."
            ),
        },
    )
    LATE_POD = (
        "late_pod",
        "Pod arrived after its deadline",
        info(
            "Its resources may have been offered to other pods since: "
            "look for refusals on the node."
        ),
    )

    # Bindings
    BINDING_BROKEN = (
        "binding_broken",
        "Binding broken",
        warning("Fix the cause, or edit or delete the binding."),
    )
    BINDING_DRIFTED = (
        "binding_drifted",
        "Binding drifted",
        warning("Apply the binding again, or edit it to match. Slotboard does neither by itself."),
    )

    # Teams
    OVER_QUOTA = (
        "over_quota",
        "Team over quota",
        warning("Nothing is evicted. Raise the limit, or end some pods or reservations."),
    )
    QUOTA_DENIALS = (
        "quota_denials",
        "Quota denies pods",
        warning("Scale it down, free some of the team's devices, or raise the limit."),
    )

    # Clusters
    CREDENTIAL_EXPIRING = (
        "credential_expiring",
        "Credential expiring",
        warning(_UPLOAD),
        {"expired": critical(_UPLOAD)},
    )


FAULTS = (FindingKind.UNHEALTHY_DEVICE, FindingKind.MISSING_DEVICES, FindingKind.FAILING_PODS)
TITLES = {kind.value: kind.heading for kind in FindingKind}
# No longer raised, but stored by earlier releases and named in people's scripts.
UNHEALTHY_WHILE_HELD = "unhealthy_while_held"
TITLES[UNHEALTHY_WHILE_HELD] = "Unhealthy device in use"


class Found(Value, frozen=True, kw_only=True):
    """What a check found. Its kind and case decide the severity and the next step."""

    kind: FindingKind
    case: str = USUAL
    names: dict[str, str] = {}  # for the next step
    subject: str
    message: str
    scope: str = ""
    key: str = ""  # needed only if a scope can have several findings of one kind
    evidence: Any = None  # must encode as JSON
    namespace: str = ""
    harms: tuple[str, ...] = ()  # further namespaces, whose teams should hear of it
    node: str = ""
    device_id: str = ""
    slot_id: str = ""

    @property
    def severity(self) -> Severity:
        return self.kind.cases[self.case].severity

    @property
    def next_step(self) -> str:
        template = self.kind.cases[self.case].next_step
        return template.format(subject=self.subject, node=self.node, **self.names)
