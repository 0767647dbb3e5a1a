"""A wait, a fit and a drain, for a person to read."""

from collections import Counter
from collections.abc import Sequence

from controlplane.terminal.columns import age, styled
from controlplane.terminal.screen import Styled, Table, show
from devices.simulations.rules.results import Result
from devices.text.wording import few, listing, several
from devices.waiting.rules.waits import DISAGREEMENT, OUTLOOKS, STAGES, Waiting

FIT_EXIT_CODES = {True: 0, False: 1, None: 3}  # by `fits`
MAX_ROWS = 50  # unless `-o wide`


def show_wait(wait: Waiting) -> None:
    pods = f" ({several(wait.pods, 'pod')})" if wait.pods and wait.kind != "Pod" else ""
    title = f"{wait.kind} {wait.namespace}/{wait.name}{pods} has waited {age(wait.since)}"
    state = f"{STAGES[wait.stage]}; {OUTLOOKS[wait.outlook]}."
    show([Styled(f"{title} in {wait.cluster}.", "bold")])
    show([Styled(state, "yellow" if wait.outlook == "never" else "cyan"), "", wait.summary])
    if wait.stale:
        seen = f", as of {age(wait.last_seen)} ago" if wait.last_seen else ""
        show([Styled(f"The cluster is out of reach, so this is old{seen}.", "yellow")])
    if wait.message:
        show([Styled(f"{'Kueue' if wait.queue else 'Kubernetes'} says: {wait.message}", "dim")])
    if wait.agrees is False:
        show([Styled(DISAGREEMENT, "yellow")])
    if wait.nodes:
        show([f"Nodes: {', '.join(wait.nodes)}"])
    steps = [f"{each.summary[:1].upper()}{each.summary[1:]}." for each in wait.remedies]
    _section("What would help", [*steps, *filter(None, [wait.next_step])])
    if queue := wait.queue:
        _table(
            f"LocalQueue {queue.local_queue}, ClusterQueue {queue.cluster_queue or '<unknown>'}",
            ("resource", "flavor", "needs", "in-use", "quota", "borrowed"),
            [
                (q.resource, q.flavor, q.requested, q.used or "?", q.nominal, q.borrowed or "?")
                for q in queue.quotas
            ],
        )
    _table(
        "In the way",
        ("pod", "node", "holds", "team", "idle-for"),
        [
            (
                str(each.pod),
                each.node or "-",
                str(each.amount or "-"),
                each.team or "-",
                age(each.idle_since) if each.idle_since else "-",
            )
            for each in wait.in_the_way
        ],
    )
    _section("Nodes ruled out", [f"{check}: {count:,}" for check, count in wait.funnel.items()])


def show_fit(result: Result, *, wide: bool = False) -> None:
    show([Styled(result.summary, "bold")])
    for name, effect in result.quota.items():
        show([f"{name}: {effect['summary']}"])
    many = len({each.cluster for each in result.nodes}) > 1
    _table(
        "Nodes",
        ("node", "verdict", "check", "why"),
        [
            (
                f"{n.cluster}/{n.node}" if many else n.node,
                styled(n.verdict),
                n.check or "-",
                n.summary,
            )
            for n in result.nodes
        ],
        wide=wide,
    )
    if len(result.placements) > 1:
        places = Counter((each.node, each.role) for each in result.placements)
        _section("Placement", [f"{node}: {n} {role}" for (node, role), n in places.items()])
    _unmodelled(result)


def show_drain(result: Result, *, wide: bool) -> None:
    show([Styled(result.summary, "bold"), "This is a simulation: nothing was evicted."])
    _table(
        "Pods",
        ("pod", "from", "to", "verdict", "why"),
        [
            (
                str(p.pod),
                p.source,
                p.node or "-",
                styled(p.verdict),
                " ".join((p.summary, *p.notes)),
            )
            for p in result.pods
        ],
        wide=wide,
    )
    if len(result.waves) > 1 or any(wave.note for wave in result.waves):
        waves = enumerate(result.waves, start=1)
        _section(
            "Waves", [f"{n}. {few(wave.nodes, 10)}. {wave.note}".rstrip() for n, wave in waves]
        )
    if wide:
        _section("Commands", [line for each in result.commands for line in each.split("\n")])
    _unmodelled(result)


def _unmodelled(result: Result) -> None:
    if result.unmodelled:
        show(["", Styled(f"Not modelled: {listing(result.unmodelled)}.", "dim")])


def _section(title: str, lines: Sequence[str]) -> None:
    if lines:
        show(["", Styled(f"{title}:", "bold"), *(f"  {line}" for line in lines)])


def _table(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[str]], *, wide: bool = True
) -> None:
    """Without the columns that are empty."""
    if not rows:
        return
    used = [n for n in range(len(headings)) if any(row[n] != "-" for row in rows)]
    shown = rows if wide else rows[:MAX_ROWS]
    show(["", Styled(f"{title}:", "bold")])
    Table([headings[n] for n in used], indent="  ").show([row[n] for n in used] for row in shown)
    if len(shown) < len(rows):
        show([f"  ... and {len(rows) - MAX_ROWS:,} more; `-o json` lists them all."])
