"""Symptoms as findings, with their evidence and the pods that they hit."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any

from devices.findings.rules import USUAL, FindingKind, Found
from devices.health.rules import endings, xids
from devices.health.rules.dcgm import COUNTERS, Telemetry, Xid
from devices.health.rules.evidence import History, Hold, Memory, NodeEvidence, Trouble, Unit
from devices.health.rules.troubles import DEVICE, DOWN, MISSING, SILENT, UNNAMED
from devices.repairs.rules.faults import Statement
from devices.text.redaction import redact_text
from devices.text.wording import few, listing, several

MAX_VICTIMS = 50
MAX_STATEMENTS = 10
MAX_MESSAGE = 500
# A pod crashes first, and its device is called unhealthy a little later.
JUST_BEFORE = timedelta(minutes=2)
RECENT = timedelta(minutes=15)
_GOOD_IF_TRUE = ("Ready", "Healthy", "Voter")
_ROUTINE = ("Ready", "SysctlChanged", "EtcdIsVoter")


def findings(
    node: NodeEvidence, memory: Memory, history: History, now: datetime
) -> Iterator[Found]:
    for key, trouble in memory.troubles.items():
        if trouble.raised:
            yield from _REPORTS[key.partition(" ")[0]](node, trouble, history)
    if node.crashes >= endings.MIN_FAILURES:
        for outlier in endings.outliers(node.devices, history(now - endings.LOOK_BACK), now):
            yield _failing(node, outlier)


def _down(node: NodeEvidence, trouble: Trouble, history: History) -> Iterator[Found]:
    ready = node.ready
    onset = min(ready.last_transition_time or trouble.since, trouble.since)
    hit = _hit(history, onset)
    state = "is not ready" if ready.status == "False" else "has stopped reporting"
    said = f"Ready is {ready.status}. {_quoted(ready.message or ready.reason)}".strip()
    yield Found(
        kind=FindingKind.NODE_DOWN,
        case="held" if hit else USUAL,
        subject=node.name,
        message=f"{node.name} {state}, so none of its devices can be used.",
        **_facts(node, onset, [Statement(f"Node {node.name}", said)], hit),
    )


def _silent(node: NodeEvidence, trouble: Trouble, _: History) -> Iterator[Found]:
    said = "Its Lease has run out." if node.heartbeat_at else "No renewal of its Lease was seen."
    statements = [
        Statement(f"Agent on {node.name}", said),
        Statement(f"Node {node.name}", "It is ready."),
    ]
    yield Found(
        kind=FindingKind.AGENT_SILENT,
        subject=node.name,
        message=f"Slotboard's agent on {node.name} has stopped reporting, though the node is up.",
        **_facts(node, node.heartbeat_at or trouble.since, statements, []),
    )


def _device(node: NodeEvidence, trouble: Trouble, history: History) -> Iterator[Found]:
    if (unit := node.unit(trouble.device_id)) is None:
        return
    errors = _errors(unit.telemetry, trouble.since)
    hit = _hit(history, _onset(errors, trouble.since), [unit.id])
    if any(not (hold.until or hold.ending) for hold in hit):
        case = "held"
    elif unit.out_of_service:
        case = "marked_late" if hit else "marked"
    else:
        case = "harmed" if hit else USUAL
    state = "failed, and is no longer there" if trouble.gone else "is unhealthy"
    last = {"none_left": unit.resource} if trouble.total == 1 else {}
    yield Found(
        kind=FindingKind.UNHEALTHY_DEVICE,
        case=case,
        key=unit.id,
        subject=unit.name,
        message=f"{_called(node, unit)} {state}.{_headline(errors, trouble.since)}",
        **_facts(
            node, trouble.since, trouble.statements, hit, unit, resource=unit.resource, **last
        ),
    )


def _unnamed(node: NodeEvidence, trouble: Trouble, _: History) -> Iterator[Found]:
    why = "they failed before the agent saw them" if node.heartbeat_at else "no agent runs there"
    verb = "is" if trouble.count == 1 else "are"
    yield Found(
        kind=FindingKind.UNHEALTHY_DEVICE,
        case="unnamed",
        key=trouble.resource,
        subject=f"{trouble.resource} on {node.name}",
        message=f"{trouble.count} of {trouble.total} {trouble.resource} on {node.name} {verb} "
        f"unhealthy. Slotboard cannot tell which, as {why}.",
        **_facts(node, trouble.since, trouble.statements, [], resource=trouble.resource),
    )


def _missing(node: NodeEvidence, trouble: Trouble, history: History) -> Iterator[Found]:
    units = [unit for pk in trouble.absent if (unit := node.unit(pk))]
    only = units[0] if len(units) == 1 else None
    errors = _errors(only.telemetry, trouble.since) if only else []
    hit = _hit(history, _onset(errors, trouble.since), trouble.absent) if units else []
    left = trouble.total - trouble.count
    message = f"{node.name} has {left or 'no'} {trouble.resource}, and had {trouble.total}."
    if units and left:
        names = few((unit.name for unit in units), 3)
        message += f" {names} {'is' if only else 'are'} gone."
    statements = [
        Statement(unit.name, ", ".join(["Gone", *unit.identity().values()]) + ".")
        for unit in ([] if only else units)
    ]
    last = {} if left else {"none_left": trouble.resource}
    yield Found(
        kind=FindingKind.MISSING_DEVICES,
        case="held" if hit else USUAL,
        key=trouble.resource,
        subject=f"{trouble.resource} on {node.name}",
        message=message + _headline(errors, trouble.since),
        **_facts(node, trouble.since, statements, hit, only, resource=trouble.resource, **last),
    )


_REPORTS = {DOWN: _down, SILENT: _silent, DEVICE: _device, UNNAMED: _unnamed, MISSING: _missing}


def _failing(node: NodeEvidence, outlier: endings.Outlier) -> Found:
    unit, *twins = outlier.units
    also = f" The same pods held {listing([u.name for u in twins], most=3)}." if twins else ""
    onset = min(hold.until or hold.since for hold in outlier.failed)
    counts = {
        "failed": len(outlier.failed),
        "pods": outlier.pods,
        "workloads": outlier.workloads,
        "neighbours_failed": outlier.neighbours_failed,
        "neighbours_pods": outlier.neighbours_pods,
    }
    return Found(
        kind=FindingKind.FAILING_PODS,
        case="marked" if unit.out_of_service else USUAL,
        key=unit.id,
        subject=unit.name,
        message=f"{len(outlier.failed)} of {several(outlier.pods, 'pod')} failed on "
        f"{_called(node, unit)} in {endings.LOOK_BACK.days} days, from {outlier.workloads} "
        f"workloads. On its neighbours, {outlier.neighbours_failed} of {outlier.neighbours_pods} "
        f"did.{also}",
        **_facts(node, onset, [], outlier.failed, unit, counts=counts),
    )


def _called(node: NodeEvidence, unit: Unit) -> str:
    return f"{unit.name} on {node.name}" if node.name else unit.name


def _hit(history: History, onset: datetime, device_ids: Collection[str] = ()) -> list[Hold]:
    """Each pod that held one of the devices then or since, or crashed on one just before."""
    pods = {
        (hold.namespace, hold.pod, hold.uid): hold
        for hold in history(onset - JUST_BEFORE)
        if hold.crashed or not hold.until or hold.until >= onset
        if not device_ids or hold.device_id in device_ids
    }
    return list(pods.values())


def _facts(
    node: NodeEvidence,
    onset: datetime,
    statements: Collection[Statement],
    hit: list[Hold],
    unit: Unit | None = None,
    **more: Any,
) -> dict[str, Any]:
    identity = unit.identity() if unit else {}
    victims = [
        {name: getattr(hold, name) for name in ("namespace", "pod", "workload", "team", "ending")}
        | {"since": hold.since, "until": hold.until, "at_onset": hold.since <= onset}
        | ({"ending": f"kept crashing, then {hold.ending}"} if hold.looped and hold.ending else {})
        | ({"ending": "keeps crashing"} if hold.looped and not (hold.ending or hold.until) else {})
        for hold in hit[:MAX_VICTIMS]
    ]
    said = [*statements, *_conditions(node, identity.get("uuid", ""))][:MAX_STATEMENTS]
    evidence = {"onset": onset, "statements": said, "victims": victims, **more}
    if unit:
        evidence |= {"identity": identity, **errors_shown(unit.telemetry, onset)}
    return {
        "evidence": evidence,
        "harms": tuple(hold.namespace for hold in hit),
        "node": node.name,
        "device_id": unit.id if unit else "",
    }


def errors_shown(telemetry: Telemetry, onset: datetime | None = None) -> dict[str, Any]:
    """Its XIDs, from the onset on if there is one, and its memory errors."""
    return {
        "xids": [
            {"code": x.code, "at": x.first, "meaning": meaning.text, "points_to": meaning.points_to}
            for x in (_errors(telemetry, onset) if onset else telemetry.xids)
            for meaning in [xids.meaning_of(x.code)]
        ],
        "counters": [
            {"metric": name, "meaning": COUNTERS.get(name, name), "value": value}
            for name, value in telemetry.counters.items()
        ],
    }


def _errors(telemetry: Telemetry, onset: datetime) -> list[Xid]:
    return [each for each in telemetry.xids if each.last >= onset - RECENT]


def _onset(errors: list[Xid], seen: datetime) -> datetime:
    """The hardware may have failed some minutes before anything called it unhealthy."""
    grave = (x.first for x in errors if xids.meaning_of(x.code).points_to == xids.HARDWARE)
    return min((seen, *(at for at in grave if at >= seen - RECENT)))


def _headline(errors: list[Xid], onset: datetime) -> str:
    """A hardware error, or else a recent one: a program's old XID explains nothing."""
    recent = [each for each in errors if each.first >= onset - RECENT]
    grave = [x for x in (*recent, *errors) if xids.meaning_of(x.code).points_to == xids.HARDWARE]
    if (chosen := next(iter(grave or recent), None)) is None:
        return ""
    meaning = xids.meaning_of(chosen.code)
    text = ", which ".join(filter(None, (meaning.text, xids.POINTS_TO.get(meaning.points_to))))
    return f" XID {chosen.code}: {text}."


def _conditions(node: NodeEvidence, uuid: str) -> Iterator[Statement]:
    """What NVSentinel, node-problem-detector and their like say is wrong, unless of another GPU."""
    for each in node.node.status.conditions if node.node else ():
        bad = "False" if each.type.endswith(_GOOD_IF_TRUE) else "True"
        of_another = uuid.startswith("GPU-") and "GPU-" in each.message and uuid not in each.message
        if each.status == bad and each.type not in _ROUTINE and not of_another:
            said = _quoted(each.message or each.reason or each.status)
            yield Statement(f"Node condition {each.type[:100]}", said)


def _quoted(text: str) -> str:
    return redact_text(text[: 4 * MAX_MESSAGE])[:MAX_MESSAGE]
