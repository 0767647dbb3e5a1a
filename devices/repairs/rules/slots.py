"""The rules for one slot of an Akri Instance. Each slot is judged on its own evidence."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from devices.inventory.akri import Booking, booking_in
from devices.inventory.slots import SlotState
from devices.repairs.rules.evidence import Holder, InstanceEvidence, NodeEvidence, PodName
from devices.repairs.rules.faults import (
    Clocks,
    Fault,
    FaultKind,
    Level,
    Statement,
    api_server,
    kubelet,
    listing,
)
from devices.repairs.rules.plans import MANAGER, Action, Plan, plan_for
from devices.repairs.rules.repair import could_double_book

RECENT = timedelta(seconds=60)  # a refusal older than this is not of a replacement
MAX_SHOWN = 200  # characters of a value
OLD_AKRI = (
    "On Akri 0.12 and older, a repair could give two pods the slot, so leave it to Akri's agent. "
    "That mends it within about five minutes, but only while every pod on {node} has its "
    "containers ready. Fix or delete the pods there that do not, and check the agent's log."
)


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
        return self._settling()

    def _leak(self, booking: Booking) -> Fault:
        # The node can reuse its own slot through the Instance resource, and nobody else wants it.
        node = self.evidence.node(booking.node)
        asked = {request.resource for request in (*node.requests, *node.refused)}
        by_configuration = booking.virtual_id or self.instance.configuration_resource in asked
        minor = not self.instance.spec.shared and not by_configuration
        plan = self._plan(Action.FREE, node.name)
        safe = not could_double_book(plan, self.instance)
        next_step = "Free the slot." if safe else OLD_AKRI.format(node=node.name)
        return self._fault(
            FaultKind.LEAK,
            Level.INFO if minor else Level.WARNING,
            f"{self.slot} is booked for {node.name}, but no pod there has used it for "
            f"{self.clocks.grace.total_seconds():g} seconds or more.",
            next_step + (" Until then its own node can still reuse it." if minor else ""),
            colour=SlotState.LEAKED,
            plan=plan if safe else None,
        )

    def _settling(self) -> Fault | None:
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
        return self._fault(
            FaultKind.SETTLING,
            Level.INFO,
            f"{self.slot} has no pod, but Akri has not released it yet. Meanwhile "
            f"{len(refused)} {'pod' if len(refused) == 1 else 'pods'} failed admission.",
            "Wait for Akri to reclaim the slot. If it does not, this becomes a leak.",
            api_server(f"Refused by a kubelet: {listing(refused)}."),
            pods=tuple(refused),
            colour=SlotState.RELEASING,
        )

    def _no_evidence(self, node: NodeEvidence) -> Fault | None:
        if not self._lasted("unverified", self.clocks.grace):
            return None
        return self._fault(
            FaultKind.NO_EVIDENCE,
            Level.WARNING if node.has_agent else Level.INFO,
            f"{self.slot} is booked for {node.name}, and nothing shows whether a pod uses it.",
            f"{'Check' if node.has_agent else 'Install'} Slotboard's agent on {node.name}.",
        )

    def _node_gone(self, node: NodeEvidence) -> Fault | None:
        if node.exists:
            state, next_step = (
                "is not ready",
                "Its pods may still run. Bring it back, or delete it.",
            )
        else:
            state, next_step = "has been deleted", "Free the slot, once the grace period is over."
        ripe = not node.exists and self._lasted("orphaned", self.clocks.grace)
        if not self._lasted(state, self.clocks.skew):
            return None
        return self._fault(
            FaultKind.NODE_GONE,
            Level.WARNING,
            f"{self.slot} is booked for {node.name}, which {state}.",
            "Free the slot." if ripe else next_step,
            api_server(f"Node {node.name} {state}."),
            colour=None if node.exists else SlotState.LEAKED,
            plan=self._plan(Action.FREE) if ripe else None,
        )

    def _blocked(self) -> Fault | None:
        # Our own blank may be that of a repair whose second step sync has yet to show.
        if MANAGER in self._managers() and not self._lasted("blank", self.clocks.skew):
            return None
        return self._fault(
            FaultKind.BLOCKED,
            Level.WARNING,
            f"{self.slot} looks free, but its blank value makes every claim fail.",
            "Remove the key.",
            plan=self._plan(Action.REMOVE, *self._agents()),
        )

    def _unrecorded(self) -> Fault | None:
        (user,) = self.users
        if not self._lasted(f"unrecorded {user.pod}", self.clocks.skew, *self._using_nodes()):
            return None
        return self._fault(
            FaultKind.UNRECORDED,
            Level.CRITICAL,
            f"{user.pod} on {user.pod.node} uses {self.slot}, but Akri offers it to others.",
            f"Book the slot for {user.pod.node} again.",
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
        wait = "" if ripe else f", once {listing(names)} reported so for the grace period"
        plan = self._plan(Action.REASSIGN, *names, wanted=user.booking)
        safe = not could_double_book(plan, self.instance)
        next_step = f"Free the slot and book it as {user.booking}{wait}."
        return self._fault(
            FaultKind.WRONG_OWNER,
            Level.CRITICAL,
            f"{self.slot} is booked as {self.value}, but {user.pod} on {user.pod.node} uses it.",
            next_step if safe else OLD_AKRI.format(node=user.pod.node),
            colour=SlotState.CONFLICT,
            plan=plan if ripe and safe else None,
        )

    def _double_use(self) -> Fault | None:
        users = listing(f"{user.pod} on {user.pod.node}" for user in self.users)
        if not self._lasted(f"double {users}", self.clocks.skew, *self._using_nodes()):
            return None
        return self._fault(
            FaultKind.DOUBLE_USE,
            Level.CRITICAL,
            f"{self.slot} is used by {users} at once.",
            "Choose the pod to keep, and delete the other.",
            colour=SlotState.CONFLICT,
        )

    def _shrunk(self) -> Fault:
        # An older agent needs every key, and blanking one makes a newer agent index past its end.
        removable = self.instance.sparse and self.value is not None and not self.holders
        if self.holders:
            next_step = "Move the pod that uses it. The key can be removed after that."
        else:
            next_step = "Remove the key." if removable else "Recreate the Configuration."
        return self._fault(
            FaultKind.SHRUNK,
            Level.WARNING,
            f"{self.slot} lies beyond the Instance's capacity of {self.instance.capacity}.",
            next_step,
            colour=SlotState.CONFLICT,
            plan=self._plan(Action.REMOVE, *self._suspects()) if removable else None,
        )

    def _malformed(self, why: str, bad_key: bool) -> Fault:
        action = Action.REMOVE if bad_key else Action.FREE
        mendable = self.instance.sparse or not bad_key
        return self._fault(
            FaultKind.MALFORMED,
            Level.WARNING,
            f"Akri cannot read an entry of {self.instance.metadata.name}: {why}.",
            "Free the slot, if no pod uses it." if mendable else "Recreate the Configuration.",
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
        kind: FaultKind,
        level: Level,
        message: str,
        next_step: str,
        *more: Statement,
        pods: tuple[PodName, ...] = (),
        **details: Any,
    ) -> Fault:
        nodes = [holder.pod.node for holder in self.holders]
        nodes = list(dict.fromkeys([self.booking.node, *nodes] if self.booking else nodes))
        return Fault(
            kind=kind,
            level=level,
            subject=self.slot,
            message=message,
            next_step=next_step,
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
        written = f", written by {listing(managers)}" if managers else ""
        return Statement(witness, f"deviceUsage has {self.slot}: {self._shown()}{written}.")

    def _kubelets_say(self, nodes: list[str]) -> Iterator[Statement]:
        for node in map(self.evidence.node, nodes):
            pods = listing(holder.pod for holder in self.holders if holder.pod.node == node.name)
            if node.fresh:
                yield kubelet(node.name, f"{pods or 'No pod'} holds it.")
            elif node.has_agent:
                last = f" When last heard, {pods} held it." if pods else ""
                yield kubelet(node.name, f"Unknown: the agent is silent.{last}")
            else:
                yield kubelet(node.name, "Unknown: no agent reports from there.")
