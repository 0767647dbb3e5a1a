"""The tables of `slotboard get`."""

import argparse
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from controlplane.terminal import reports, screen, watching
from controlplane.terminal.options import FOR_PROGRAMS
from controlplane.terminal.screen import Styled
from controlplane.terminal.server import Json

# By route, its fields. Those after `|` are for `-o wide`. `HEADING=field` renames one, and `?`
# marks one whose null means unknown. `cluster` is added if there are several.
COLUMNS = {
    "audit": "at actor action subject | namespace token reason",
    "bindings": "namespace name workload state roles | node_selector message",
    "charges": "team namespace kind name resource amount state age=since",
    "claims": "namespace pod node state resources age=assumed_at | termination_type numa_nodes",
    "clusters": "name synced paused writes=allow_writes | auto_repair server",
    "configurations": "namespace name handler capacity devices | resource",
    "device-classes": "name extended_resource | selectors",
    "device-hours": "team namespace resource model hours uncertain_hours gaps gpu_hours cost"
    " unpriced_gpu_hours | organisation",
    "devices": "name alias source resource model=gpu_model nodes free?"
    " | numa_nodes detail=model id",
    "files": "title file set made applied_by age=applied_at",
    "findings": "severity kind subject age=opened_at message | node next_step id",
    "former-devices": "name alias node resource gone_at | model successor id",
    "gaps": "node since until",
    "grants": "user group role namespace team | id",
    "holdings": "slot holder since until | device resource",
    "idle-gpus": "namespace pod node device team hours",
    "jobs": "id kind author state age=created_at | progress error",
    "loans": "team lender resource amount state until | since note id",
    "nodes": "name status agent policy=topology_policy? gpus free=resources | kubelet_version id",
    "pods": "namespace name phase node requests age=created_at | gpus reason devices numa_nodes",
    "pools": "name driver node total held free? | complete",
    "problems": "source subject age=seen_at message",
    "rates": "model per_hour currency since until matched | author id",
    "rejections": "namespace pod node reason age=at | message",
    "repairs": "kind subject state author age=created_at | message id",
    "reservations": "team key resources state expires_at | author id",
    "resource-claims": "namespace name state amounts pods | waiting_pods",
    "service-records": "device node state allocatable age=since note | ticket author present id",
    "slots": "name resource nodes state holders | device numa_nodes id",
    "teams": "name parent mode usage=tallies | limits namespaces",
    "tokens": "name user role expires_at | used_at id",
    "users": "name active sign_in groups | signed_in_at",
    "waiting": "namespace kind name pods? stage outlook age=since summary | cause? team message",
    "workloads": "namespace kind name phases gpus requests age=created_at"
    " | team claimed gpu_percent?",
}
MAX_LISTED = 3  # in one cell, unless `-o wide`
STYLES = {
    **dict.fromkeys(("critical", "leaked", "conflict", "unhealthy", "Failed", "failed"), "red"),
    **dict.fromkeys(("NotReady", "broken", "refused", "DELETED"), "red"),
    **dict.fromkeys(("warning", "never", "silent", "Pending", "drifted", "uncertain"), "yellow"),
    **dict.fromkeys(("Ready", "free", "Running", "admitted", "ADDED"), "green"),
}
_STYLED = ("severity", "state", "status", "phase", "outlook", "agent")
_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))


def print_list(route: str, ask: Callable[[], list[Json]], options: argparse.Namespace) -> None:
    """Once, or with `--watch` until interrupted."""
    table, form, columns = None, options.output, COLUMNS.get(route, "")
    most = sys.maxsize if form == "wide" else MAX_LISTED
    rounds = watching.events(ask) if options.watch else [[("", item) for item in ask()]]
    for changes in rounds:
        items = [item for _, item in changes]
        if form in ("text", "wide") and items and reports.is_report(route, items[0]):
            changes = [(e, row) for e, item in changes for row in reports.rows_of(route, item)]
            items, columns = [row for _, row in changes], reports.COLUMNS[route]
        if form in FOR_PROGRAMS and options.watch:
            for event, item in changes:
                screen.dump({"type": event, "object": item}, form, one_of_many=True)
        elif form in FOR_PROGRAMS:
            screen.dump(items, form)
        elif form == "name":
            screen.show(f"{route}/{_name_of(item)}" for item in items)
        elif len(items) == 1 and not _fields(columns, items, options):
            screen.dump(items[0], "yaml")  # Such as the overview, which is no list.
        elif items:
            if table is None:
                fields = _fields(columns, items, options)
                headings = [each.partition("=")[0].rstrip("?").replace("_", "-") for each in fields]
                table = screen.Table(
                    ["event"] * options.watch + headings, headed=not options.no_headers
                )
            table.show(
                [styled(event)] * options.watch + [_cell(item, each, most) for each in fields]
                for event, item in changes
            )
        elif not options.watch:
            nothing = "Nothing is waiting" if route == "waiting" else f"No {route} found"
            where = f" in namespace {options.namespace}" if options.namespace else ""
            screen.note(f"{nothing}{where}.")


def _name_of(item: Json) -> str:
    return str(next(filter(None, map(item.get, ("name", "id", "month", "model"))), "-"))


def styled(word: str) -> str:
    return Styled(word, STYLES.get(word, ""))


def age(moment: datetime) -> str:
    seconds = max((datetime.now(UTC) - moment).total_seconds(), 0)
    size, unit = next((pair for pair in _UNITS if seconds >= 2 * pair[0]), _UNITS[-1])
    return f"{int(seconds // size)}{unit}"


def _fields(columns: str, items: Sequence[Json], options: argparse.Namespace) -> list[str]:
    wide = options.output == "wide"
    usual, _, further = columns.partition("|")
    fields = (usual + further * wide).split() or [
        f"{name}?" for name, value in items[0].items() if wide or not isinstance(value, dict | list)
    ]
    if options.namespace and "namespace" in fields:
        fields.remove("namespace")
    clusters = {item.get("cluster") for item in items}
    if usual and (len(clusters) > 1 or (any(clusters) and (wide or options.watch))):
        fields.insert(0, "cluster")
    # Data that is no longer current must say so, and during a watch any row may become that.
    if usual and any(item.get("stale") or (options.watch and "stale" in item) for item in items):
        fields.insert(len(fields) - (fields[-1] in ("summary", "message")), "stale")
    return fields


def _cell(item: Json, field: str, most: int) -> str:
    heading, _, name = field.rstrip("?").rpartition("=")
    value: Any = _node_status(item) if name == "status" and "ready" in item else item.get(name)
    if value is None and field.endswith("?"):
        return "<unknown>"
    if heading == "age" and value:
        return age(datetime.fromisoformat(value))
    if heading == "free":
        value = {r: f"{_or_unknown(n['free'])}/{n['total']}" for r, n in (value or {}).items()}
    if name == "tallies":  # Their limits include loans.
        value = {t["resource"]: _used(t) for t in value or ()}
    return styled(_text(value)) if name in _STYLED else _text(value, most)


def _used(tally: Json) -> str:
    return str(tally["used"]) if tally["limit"] is None else f"{tally['used']}/{tally['limit']}"


def _node_status(node: Json) -> str:
    state = "Ready" if node["ready"] else "NotReady"
    return f"{state},SchedulingDisabled" if node["unschedulable"] else state


def _or_unknown(count: int | None) -> str:
    return "?" if count is None else str(count)


def _text(value: Any, most: int = MAX_LISTED) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{round(value, 2):.15g}"
    if isinstance(value, dict):
        value = _named(value) or [f"{key}={_text(each, most)}" for key, each in value.items()]
    if isinstance(value, list):
        more = [f"+{len(value) - most}"] if len(value) > most else []
        value = ",".join([*(_text(each, most) for each in value[:most]), *more])
    return "-" if value in (None, "") else str(value)


def _named(thing: Json) -> str:
    """A holder, a workload, a role and the like, by its name alone."""
    if thing.get("hidden") is True:
        return "<hidden>"
    if "pod" in thing and "node" in thing:
        return f"{thing['namespace']}/{thing['pod']}" if thing["pod"] else f"node/{thing['node']}"
    if "variable" in thing:  # A binding's role.
        return str(thing.get("device") or thing.get("configuration") or thing["resource"])
    name = thing.get("name") or thing.get("role")
    scope = thing.get("kind") or thing.get("cluster")
    return "/".join(filter(None, (scope, name))) if isinstance(name, str) else ""
