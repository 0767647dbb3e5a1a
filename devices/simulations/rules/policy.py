"""Which of today's pods a kubelet with other settings would refuse."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import fields, replace

from devices.errors import Invalid
from devices.inventory.objects import Metadata, Node, Pod
from devices.inventory.report import KubeletSettings
from devices.simulations.rules.results import NodeOutcome, PodOutcome, Result, outcome_for
from devices.sources.kubelet import decode_settings
from devices.text.documents import load_documents
from devices.text.wording import several
from devices.topology import (
    ADMITTED,
    REFUSED,
    UNCERTAIN,
    UNKNOWN,
    VERDICTS,
    Admission,
    Snapshot,
    admit,
    rules,
    snapshot_of,
    summarise,
)
from devices.topology.admission import in_creation_order
from devices.topology.verdict import cannot_judge

MAX_LISTED = 5000
WOULD_NOT_START = "KubeletWouldNotStart"
RESERVATIONS = {"reservedSystemCPUs", "kubeReserved", "systemReserved"}
UNMODELLED = ("the change in allocatable that other reservations would bring",)
FIELDS = tuple(field.encode_name for field in fields(KubeletSettings))


def read_changes(changes: Any, policy: str = "", scope: str = "") -> dict[str, Any]:
    """The fields of a KubeletConfiguration, or of its text, that matter here. Raises Invalid."""
    if isinstance(changes, str):
        try:
            documents = load_documents(changes) or [{}]
        except Invalid as error:
            raise Invalid(fields={"settings": error.detail}) from None
        changes = documents[0] if len(documents) == 1 else documents
    if not isinstance(changes, dict):
        raise Invalid(fields={"settings": "Give one mapping of KubeletConfiguration fields."})
    # A whole configuration file has many other fields; in a few typed lines, one is a slip.
    if changes.get("kind") != "KubeletConfiguration" and (others := changes.keys() - FIELDS):
        problem = f"{min(others)[:80]} is not one of {', '.join(FIELDS)}."
        raise Invalid(fields={"settings": problem})
    relevant = {name: value for name, value in changes.items() if name in FIELDS}
    shortcuts = {"topologyManagerPolicy": policy, "topologyManagerScope": scope}
    relevant |= {name: value for name, value in shortcuts.items() if value}
    if not relevant:
        raise Invalid(fields={"settings": "Change at least one setting."})
    try:
        decoded = decode_settings(relevant)
        rules.read_rules(decoded, f"1.{rules.NEWEST_MINOR}")
    except (ValueError, rules.Undecidable) as error:
        raise Invalid(fields={"settings": f"These cannot be simulated: {error}."}) from None
    stored = {field.encode_name: getattr(decoded, field.name) for field in fields(decoded)}
    return {name: msgspec.to_builtins(stored[name]) for name in relevant}


def simulate(changes: Mapping[str, Any], nodes: Iterable[tuple[str, Snapshot]]) -> Result:
    outcomes: list[NodeOutcome] = []
    listed: list[PodOutcome] = []
    counts: Counter[str] = Counter()
    for cluster, snapshot in nodes:
        outcome, pods = _judge(cluster, snapshot, changes)
        outcomes.append(outcome)
        counts.update(each.verdict for each in pods)
        if len(listed) < MAX_LISTED:
            listed += (each for each in pods if each.verdict != ADMITTED or each.notes)
    summary = (
        f"{counts[REFUSED]:,} of {several(counts.total(), 'pod')} "
        f"on {several(len(outcomes), 'node')} would be refused."
    )
    if stopped := [each for each in outcomes if each.reason == WOULD_NOT_START]:
        summary = (
            f"These settings stop the kubelet on {len(stopped):,} of "
            f"{several(len(outcomes), 'node')}. {stopped[0].node}: {stopped[0].summary}"
        ) + (
            f" Elsewhere, {several(counts[REFUSED], 'pod')} would be refused."
            * bool(counts[REFUSED])
        )
    elif not outcomes:
        summary = "No node matches the cluster and selector that were given."
    elif all(each.verdict == UNKNOWN for each in outcomes):
        summary = f"No node can be judged. {outcomes[0].node}: {outcomes[0].summary}"
    elif doubtful := counts[UNCERTAIN] + counts[UNKNOWN]:
        summary += f" {doubtful:,} cannot be judged."
    if len(listed) >= MAX_LISTED:
        summary += f" Only the first {len(listed):,} are listed."
    return Result(
        summary,
        {verdict: counts[verdict] for verdict in VERDICTS},
        nodes=tuple(sorted(outcomes, key=_worst_first)),
        pods=tuple(sorted(listed, key=_worst_first)),
        unmodelled=UNMODELLED if changes.keys() & RESERVATIONS else (),
    )


def readmitted(snapshot: Snapshot, changes: Mapping[str, Any]) -> list[Admission]:
    """The node's pods, oldest first, as a kubelet that starts afresh would treat them."""
    return list(_in_turn(_idle(snapshot, changes), _pods(snapshot)))


def _judge(
    cluster: str, snapshot: Snapshot, changes: Mapping[str, Any]
) -> tuple[NodeOutcome, list[PodOutcome]]:
    name, idle, pods = snapshot.node.metadata.name, _idle(snapshot, changes), _pods(snapshot)
    if idle.missing:
        error = _startup_error(snapshot, changes)
        reason = WOULD_NOT_START if error else ""
        summary = f"The kubelet would not start: {error}." if error else cannot_judge(idle.missing)
        unknown = [outcome_for(cluster, pod, name, UNKNOWN, summary) for pod in pods]
        return NodeOutcome(cluster, name, UNKNOWN, summary, reason=reason), unknown

    # The others fit by totals today, and would under any of these settings.
    aligned = [pod for pod in pods if idle.aligns(pod)]
    newest_first = {id(each.pod): each.verdict for each in _in_turn(idle, aligned[::-1])}
    admissions = list(_in_turn(idle, aligned))
    refused_anyway: set[int] = set()
    if any(each.verdict != ADMITTED for each in admissions):
        unchanged = _in_turn(_idle(snapshot, {}), aligned)
        refused_anyway = {id(each.pod) for each in unchanged if each.verdict == REFUSED}
    judged = {}
    for each in admissions:
        notes = {
            "It depends on the order of arrival.": newest_first[id(each.pod)] != each.verdict,
            "Today's settings would refuse it too, in this order.": each.verdict == REFUSED
            and id(each.pod) in refused_anyway,
        }
        outcome = outcome_for(cluster, each.pod, name, each.verdict, summarise(each))
        kept = tuple(note for note, holds in notes.items() if holds)
        judged[id(each.pod)] = replace(outcome, reason=each.reason, notes=kept)
    outcomes = [judged.get(id(p)) or outcome_for(cluster, p, name, ADMITTED, "") for p in pods]
    verdicts = [each.verdict for each in outcomes]
    summary = f"{verdicts.count(REFUSED)} of {several(len(pods), 'pod')} would be refused."
    worst = max(verdicts, key=VERDICTS.index, default=ADMITTED)
    return NodeOutcome(cluster, name, worst, summary), outcomes


def _pods(snapshot: Snapshot) -> list[Pod]:
    return in_creation_order(tenant.pod for tenant in snapshot.tenants if tenant.pod)


def _in_turn(snapshot: Snapshot, pods: Sequence[Pod]) -> Iterator[Admission]:
    for pod in pods:
        yield (admission := admit(snapshot, pod))
        snapshot = admission.after


def _idle(snapshot: Snapshot, changes: Mapping[str, Any]) -> Snapshot:
    report, status = snapshot.report, snapshot.node.status
    if snapshot.estimate:
        return replace(snapshot, missing="only an agent can report the kubelet's other settings")
    if snapshot.missing or not (report and report.settings):
        return snapshot
    settings = _changed(report.settings, changes)
    empty = replace(report, settings=settings, listed=(), checkpointed={}, memory=())
    if changes.keys() & RESERVATIONS:
        empty = replace(empty, allocatable_cpus=())
    # Labels, taints and pressure have no part in this question.
    bare = Node(Metadata(snapshot.node.metadata.name), status=replace(status, conditions=()))
    missing = _startup_error(snapshot, changes)
    if gates := settings.feature_gates.keys() - report.settings.feature_gates.keys() - rules.GATES:
        missing = (
            missing or f"the feature gate {min(gates)[:80]} is not modelled, and may not exist"
        )
    return snapshot_of(bare, empty, (), missing=missing)


def _changed(settings: KubeletSettings, changes: Mapping[str, Any]) -> KubeletSettings:
    return decode_settings(msgspec.to_builtins(settings) | dict(changes))


def _startup_error(snapshot: Snapshot, changes: Mapping[str, Any]) -> str:
    report = snapshot.report
    if not changes or snapshot.missing or snapshot.estimate or not (report and report.settings):
        return ""
    settings = _changed(report.settings, changes)
    error = rules.startup_error(settings, report) or rules.overreserved(settings, snapshot.node)
    version = snapshot.node.status.node_info.kubelet_version
    if not (error or rules.too_new(report.settings, version)):
        error = rules.too_new(settings, version)
    # The kubelet runs with today's settings, so what seems wrong with those too was misread.
    return "" if error == rules.startup_error(report.settings, report) else error


def _worst_first(outcome: NodeOutcome | PodOutcome) -> tuple[int, str]:
    return -VERDICTS.index(outcome.verdict), outcome.node
