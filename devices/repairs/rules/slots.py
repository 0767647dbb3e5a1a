"""The rules for one slot of an Akri Instance. Each slot is judged on its own evidence."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from devices.findings.rules import USUAL, FindingKind
from devices.inventory.akri import Booking, booking_in
from devices.inventory.slots import SlotState
from devices.repairs.rules.evidence import Holder, InstanceEvidence, NodeEvidence, PodName
from devices.repairs.rules.faults import (
    Clocks,
    Fault,
    Statement,
    api_server,
    kubelet,
)
from devices.repairs.rules.plans import MANAGER, Action, Plan, plan_for
from devices.repairs.rules.repair import could_double_book
from devices.text.wording import few

RECENT = timedelta(seconds=60)  # a refusal older than this is not of a replacement
MAX_SHOWN = 200  # characters of a value


class SlotCase:
    """One slot, with all that is said of it."""

    def __init__(
        self, evidence: InstanceEvidence, clocks: Clocks, slot: str, holders: list[Holder]
    ) -> None:
        self.evidence, self.instance, self.clocks = evidence, evidence.instance, clocks
        self.slot, self.holders = slot, holders
        self.value = self.instance.spec.device_usage.get(slot)
        self.booking = booking_in(self.value)
        self.users = [h for h in holders if not h.exited and evidence.node(h.pod.node).fresh]

    def judge(self) -> Fault | None:
        prefix, _, index = self.slot.rpartition("-")
        numbered = prefix == self.instance.metadata.name and index.isascii() and index.isdecimal()
        if self.value is not None and not numbered:
            return self._malformed(f"{self.slot} is not the name of one of its slots", True)
        if numbered and (len(index) > 9 or int(index) >= self.instance.capacity):
            return self._shrunk()
        if len(self.users) > 1:
            return self._double_use()
        if self.value and not self.booking:
            return self._malformed(f"{self._shown()} is neither a node nor C:<id>:<node>", False)
        if self.users and self.users[0].booking != self.value:
            return self._wrong_owner(self.booking) if self.booking else self._unrecorded()
        if self.booking:
            return self._booked(self.booking)
        return self._blocked() if self.value == "" and self.instance.sparse else None

    def _booked(self, booking: Booking) -> Fault | None:
        node = self.evidence.node(booking.node)
        if not node.exists or node.not_ready:
            return self._node_gone(node)
        if not node.fresh:
            return self._no_evidence(node)
        if any(holder.pod.node == node.name for holder in self.holders):
            return None
        idle_since = self.evidence.idle_since.get(self.slot)
        if self.clocks.lasted(self._key("unused"), self.clocks.grace, node, after=idle_since):
            return self._leak(booking)
        return self._settling(booking)

    def _leak(self, booking: Booking) -> Fault:
        # The node can reuse its own slot through the Instance resource, and nobody else wants it.
        node = self.evidence.node(booking.node)
        asked = {request.resource for request in (*node.requests, *node.refused)}
        by_configuration = booking.virtual_id or self.instance.configuration_resource in asked
        minor = not self.instance.spec.shared and not by_configuration
        plan = self._plan(Action.FREE, node.name)
        safe = not could_double_book(plan, self.instance)
        usual, reusable = (USUAL, "reusable") if safe else ("old_akri", "reusable_on_old_akri")
        return self._fault(
            FindingKind.LEAK,
            f"{self.slot} is booked for {node.name}, but no pod there has used it for "
            f"{self.clocks.grace.total_seconds():g} seconds or more.",
            case=reusable if minor else usual,
            names={"on": node.name},
            colour=SlotState.LEAKED,
            plan=plan if safe else None,
        )

    def _settling(self, booking: Booking) -> Fault | None:
        """A release takes Akri a while. That is worth a word only if pods fail meanwhile."""
        refused = sorted(
            request.pod
            for node in self.evidence.nodes.values()
            for request in node.refused
            if request.resource in self.evidence.resources
            and request.created_at
            and self.clocks.now - request.created_at < max(RECENT, self.clocks.grace)
        )
        if not refused:
            return None
        # Akri 0.13's clean-up looks such a slot up under a wrong name, and so never frees it.
        stuck = self.instance.sparse and not booking.virtual_id
        akri = "will not release it" if stuck else "has not released it yet"
        return self._fault(
            FindingKind.SETTLING,
            f"{self.slot} has no pod, but Akri {akri}. Meanwhile "
            f"{len(refused)} {'pod' if len(refused) == 1 else 'pods'} failed admission.",
            api_server(f"Refused by a kubelet: {few(refused)}."),
            case="by_instance_name" if stuck else USUAL,
            names={"on": booking.node, "resource": self.instance.resource},
            pods=tuple(refused),
            colour=SlotState.RELEASING,
        )

    def _no_evidence(self, node: NodeEvidence) -> Fault | None:
        if not self._lasted("unverified", self.clocks.grace):
            return None
        return self._fault(
            FindingKind.NO_EVIDENCE,
            f"{self.slot} is booked for {node.name}, and nothing shows whether a pod uses it.",
            case=USUAL if node.has_agent else "no_agent",
        )

    def _node_gone(self, node: NodeEvidence) -> Fault | None:
        if node.exists:
            state, case = "is not ready", "not_ready"
        else:
            state, case = "has been deleted", "in_grace"
        ripe = not node.exists and self._lasted("orphaned", self.clocks.grace)
        if not self._lasted(state, self.clocks.skew):
            return None
        return self._fault(
            FindingKind.NODE_GONE,
            f"{self.slot} is booked for {node.name}, which {state}.",
            api_server(f"Node {node.name} {state}."),
            case=USUAL if ripe else case,
            colour=None if node.exists else SlotState.LEAKED,
            plan=self._plan(Action.FREE) if ripe else None,
        )

    def _blocked(self) -> Fault | None:
        # Our own blank may be that of a repair whose second step sync has yet to show.
        if MANAGER in self._managers() and not self._lasted("blank", self.clocks.skew):
            return None
        return self._fault(
            FindingKind.BLOCKED,
            f"{self.slot} looks free, but its blank value makes every claim fail.",
            plan=self._plan(Action.REMOVE, *self._agents()),
        )

    def _unrecorded(self) -> Fault | None:
        (user,) = self.users
        if not self._lasted(f"unrecorded {user.pod}", self.clocks.skew, *self._using_nodes()):
            return None
        return self._fault(
            FindingKind.UNRECORDED,
            f"{user.pod} on {user.pod.node} uses {self.slot}, but Akri offers it to others.",
            names={"on": user.pod.node},
            colour=SlotState.CONFLICT,
            plan=self._plan(Action.RESTORE, user.pod.node, wanted=user.booking),
        )

    def _wrong_owner(self, booking: Booking) -> Fault | None:
        (user,) = self.users
        owner = self.evidence.node(booking.node)
        witnesses = [*self._using_nodes(), *([owner] if owner.exists else [])]
        ripe = self._lasted(f"misbooked {user.pod}", self.clocks.grace, *witnesses)
        if not self._lasted(f"mismatch {user.pod}", self.clocks.skew, *self._using_nodes()):
            return None
        names = sorted({node.name for node in witnesses})
        plan = self._plan(Action.REASSIGN, *names, wanted=user.booking)
        safe = not could_double_book(plan, self.instance)
        case = USUAL if ripe else "in_grace"
        return self._fault(
            FindingKind.WRONG_OWNER,
            f"{self.slot} is booked as {self.value}, but {user.pod} on {user.pod.node} uses it.",
            case=case if safe else "old_akri",
            names={"booking": user.booking, "nodes": few(names), "on": user.pod.node},
            colour=SlotState.CONFLICT,
            plan=plan if ripe and safe else None,
        )

    def _double_use(self) -> Fault | None:
        users = few(f"{user.pod} on {user.pod.node}" for user in self.users)
        if not self._lasted(f"double {users}", self.clocks.skew, *self._using_nodes()):
            return None
        return self._fault(
            FindingKind.DOUBLE_USE,
            f"{self.slot} is used by {users} at once.",
            colour=SlotState.CONFLICT,
        )

    def _shrunk(self) -> Fault:
        # An older agent needs every key, and blanking one makes a newer agent index past its end.
        removable = self.instance.sparse and self.value is not None and not self.holders
        unused = USUAL if removable else "no_repair"
        return self._fault(
            FindingKind.SHRUNK,
            f"{self.slot} lies beyond the Instance's capacity of {self.instance.capacity}.",
            case="in_use" if self.holders else unused,
            colour=SlotState.CONFLICT,
            plan=self._plan(Action.REMOVE, *self._suspects()) if removable else None,
        )

    def _malformed(self, why: str, bad_key: bool) -> Fault:
        action = Action.REMOVE if bad_key else Action.FREE
        mendable = self.instance.sparse or not bad_key
        return self._fault(
            FindingKind.MALFORMED,
            f"Akri cannot read an entry of {self.instance.metadata.name}: {why}.",
            case=USUAL if mendable else "no_repair",
            colour=SlotState.CONFLICT,
            plan=self._plan(action, *self._suspects()) if mendable else None,
        )

    def _lasted(self, symptom: str, wait: timedelta, *witnesses: NodeEvidence) -> bool:
        return self.clocks.lasted(self._key(symptom), wait, *witnesses)

    def _key(self, symptom: str) -> str:
        return f"{self.slot} {self.instance.metadata.uid} {self._shown()} {symptom}"

    def _using_nodes(self) -> list[NodeEvidence]:
        return [self.evidence.node(user.pod.node) for user in self.users]

    def _agents(self) -> list[str]:
        nodes = map(self.evidence.node, sorted(set(self.instance.spec.nodes)))
        return [node.name for node in nodes if node.exists and node.has_agent]

    def _suspects(self) -> list[str]:
        """The nodes that may use the slot: the booked one, or any if the value names none."""
        if self.booking is None:
            return self._agents()
        return [self.booking.node] if self.evidence.node(self.booking.node).exists else []

    def _plan(self, action: Action, *witnesses: str, wanted: str = "") -> Plan:
        details = {"found": self.value, "wanted": wanted, "witnesses": witnesses}
        return plan_for(action, self.instance.metadata, self.slot, **details)

    def _shown(self) -> str:
        return json.dumps(self.value and self.value[:MAX_SHOWN], ensure_ascii=False)

    def _fault(
        self,
        kind: FindingKind,
        message: str,
        *more: Statement,
        pods: tuple[PodName, ...] = (),
        **details: Any,
    ) -> Fault:
        nodes = [holder.pod.node for holder in self.holders]
        nodes = list(dict.fromkeys([self.booking.node, *nodes] if self.booking else nodes))
        return Fault(
            kind=kind,
            subject=self.slot,
            message=message,
            statements=(self._akri_says(), *self._kubelets_say(nodes or self._agents()), *more),
            node=nodes[0] if nodes else "",
            slot=self.slot,
            pods=(*(holder.pod for holder in self.holders), *pods),
            **details,
        )

    def _managers(self) -> list[str]:
        entries = self.instance.metadata.managed_fields
        return [entry.manager for entry in entries if entry.owns(self.slot)]

    def _akri_says(self) -> Statement:
        witness = f"Instance {self.instance.metadata.name}"
        if self.value is None:
            return Statement(witness, f"deviceUsage has no key {self.slot}.")
        managers = self._managers()
        written = f", written by {few(managers)}" if managers else ""
        return Statement(witness, f"deviceUsage has {self.slot}: {self._shown()}{written}.")

    def _kubelets_say(self, nodes: list[str]) -> Iterator[Statement]:
        for node in map(self.evidence.node, nodes):
            pods = few(holder.pod for holder in self.holders if holder.pod.node == node.name)
            if node.fresh:
                yield kubelet(node.name, f"{pods or 'No pod'} holds it.")
            elif node.has_agent:
                last = f" In its last report, {pods} held it." if pods else ""
                yield kubelet(node.name, f"Unknown: the agent is silent.{last}")
            else:
                yield kubelet(node.name, "Unknown: no agent reports from there.")
