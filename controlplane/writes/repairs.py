"""Carries repairs out: read, decide, write, and again."""

import re
import threading
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from controlplane import kube
from controlplane.writes.guard import writing_to
from devices.errors import Conflict
from devices.inventory.akri import Configuration, Instance, booking_in
from devices.inventory.objects import Pod
from devices.models import Cluster, Repair
from devices.repairs.queries import evidence
from devices.repairs.rules.evidence import InstanceEvidence
from devices.repairs.rules.plans import Action, Plan
from devices.repairs.rules.repair import (
    End,
    Outcome,
    Phase,
    Send,
    Step,
    Wait,
    closing_step,
    next_finalizer_step,
    next_step,
)
from devices.repairs.services.turns import TakenOver, Turn

T = TypeVar("T")

POLL = 0.5  # seconds
TIMEOUT = 8  # for one request, within the hold on the repair
RETRY_AFTER = timedelta(seconds=3)
MAX_RETRY_AFTER = timedelta(minutes=5)
BEGIN_WITHIN = timedelta(minutes=2)
# An admission policy's refusal is a 422 too, and would never end. A half-done repair tries longer.
MAX_RACES = {Phase.WRITING: 5, Phase.VERIFYING: 30}


class _Pods(msgspec.Struct):
    items: list[Pod]


def carry_on(repair_id: str, stop: threading.Event) -> None:
    """Work on a repair until it ends, unless another worker does."""
    turn = Turn.take(repair_id)
    if turn is None:
        return
    with suppress(TakenOver):
        try:
            begun = turn.repair.phase != Phase.CHECKING
            with writing_to(turn.repair.cluster_id, finishing=begun) as client:
                _work(turn, client, stop)
        except Conflict as refusal:
            turn.end(End(Outcome.FAILED, refusal.detail))
        except (kube.Forbidden, kube.Invalid, msgspec.DecodeError) as error:
            turn.end(End(Outcome.FAILED, str(error)))
        except kube.KubeError as error:
            turn.wait(turn.repair.progress, f"Will try again. {error}")
            turn.release(min(RETRY_AFTER * turn.repair.turn, MAX_RETRY_AFTER))


def _work(turn: Turn, client: kube.Client, stop: threading.Event) -> None:
    while not stop.is_set():
        match _decide(turn.repair, client):
            case End() as end:
                return turn.end(end)
            case Wait(progress, why):
                turn.wait(progress, why)
                stop.wait(POLL)
            case Send() as step:
                if not _send(turn, client, step):
                    stop.wait(POLL)
                elif step.then:
                    return turn.end(step.then)
    return turn.release()


def _send(turn: Turn, client: kube.Client, step: Send) -> bool:
    """False if the object had changed since it was read."""
    entry, write = turn.announce(step), step.write
    try:
        client.request(
            "PATCH",
            turn.repair.parsed.path,
            write.body,
            content_type=write.content_type,
            params=write.params,
            timeout=TIMEOUT,
        )
    except kube.KubeError as error:
        if not 400 <= error.status < 500:
            raise
        race = error.status in (404, 409, 422)
        turn.rejected(entry, error.message, race=race)
        if not race:
            raise
        return False
    return True


def _decide(repair: Repair, client: kube.Client) -> Step:
    plan, progress = repair.parsed, repair.progress
    if progress.phase == Phase.CHECKING and timezone.now() - repair.created_at > BEGIN_WITHIN:
        return End(Outcome.FAILED, f"It could not begin in time. {repair.message}")
    if plan.action == Action.UNFINALIZE:
        whole = _get(client, plan.path, Configuration)  # Only the metadata matters.
        node_exists = _node_exists(client, plan.keys[0])
        step = next_finalizer_step(plan, progress, whole.metadata if whole else None, node_exists)
    else:
        case = _evidence(repair.cluster_id, plan, client)
        writable = Cluster.objects.filter(pk=repair.cluster_id, allow_writes=True, paused=False)
        decide = next_step if writable.exists() else closing_step
        step = decide(plan, progress, case, timezone.now())
    if isinstance(step, Send) and repair.races >= MAX_RACES[step.progress.phase]:
        return End(Outcome.FAILED, f"The API server refused a patch {repair.races} times.")
    return step


def _evidence(cluster_id: int, plan: Plan, client: kube.Client) -> InstanceEvidence | None:
    """Sync may lag, so whatever could hide a reuse is read from the API server, Instance first."""
    instance = _get(client, plan.path, Instance)
    if instance is None:
        return None
    booking = booking_in(plan.found)
    pods = {booking.node: _pods_on(client, booking.node)} if booking else {}
    (case,) = evidence.of_instances(
        cluster_id,
        [instance],
        timezone.now(),
        strict=True,
        live_pods=pods,
        also=[*plan.witnesses, *pods],
    )
    nodes = {name: replace(case.node(name), exists=_node_exists(client, name)) for name in pods}
    return replace(case, nodes=case.nodes | nodes)


def _pods_on(client: kube.Client, node: str) -> list[Pod]:
    params = {"fieldSelector": f"spec.nodeName={_escaped(node)}"}
    answer = client.request("GET", "/api/v1/pods", params=params, timeout=TIMEOUT)
    return msgspec.json.decode(answer, type=_Pods).items


def _node_exists(client: kube.Client, name: str) -> bool:
    params = {"fieldSelector": f"metadata.name={_escaped(name)}"}
    answer = client.request("GET", "/api/v1/nodes", params=params, timeout=TIMEOUT)
    return bool(msgspec.json.decode(answer)["items"])


def _escaped(value: str) -> str:
    """For a field selector. A booking is free text."""
    return re.sub(r"[\\,=]", r"\\\g<0>", value)


def _get(client: kube.Client, path: str, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(client.request("GET", path, timeout=TIMEOUT), type=shape)
    except kube.NotFound:
        return None
