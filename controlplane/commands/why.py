"""`slotboard why`: why a workload waits, from a server or from the cluster itself."""

import argparse
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from controlplane.terminal import direct, screen, watching
from controlplane.terminal import options as flags
from controlplane.terminal.answers import show_wait
from controlplane.terminal.columns import print_list
from controlplane.terminal.facts import DirectFacts
from controlplane.terminal.server import Server
from devices.errors import Invalid, NotFound
from devices.inventory.selectors import matches, parse_selector
from devices.text.wording import few, listing
from devices.waiting.rules.waiters import Workload, workload_of
from devices.waiting.rules.waits import NOT_YET, Waiting

PATIENCE = 10  # seconds in which a server explains a pod that has just begun to wait
SHORT_NAMES = {
    "po": "pod",
    "deploy": "deployment",
    "rs": "replicaset",
    "sts": "statefulset",
    "ds": "daemonset",
    "lws": "leaderworkerset",
}


class Answer(NamedTuple):
    waits: Sequence[Waiting]
    phases: Counter[str]  # of the pods that were named
    home: str = ""  # the context's namespace, which settles a name that several have


class Reference(NamedTuple):
    kind: str  # in lower case, and perhaps in the plural
    name: str

    def is_of(self, kind: str) -> bool:
        return self.kind in ("", kind.lower(), f"{kind.lower()}s")

    def names(self, kind: str, name: str) -> bool:
        return self.is_of(kind) and name == self.name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if it answered, and 2 otherwise."
    add = parser.add_argument
    add(
        "name", nargs="*", metavar="[KIND/]NAME", help="a workload or pod; by default all that wait"
    )
    flags.add_namespace(parser, "look only there")
    add("-l", "--selector", default="", help="only workloads with a waiting pod of these labels")
    flags.add_output(parser)
    add("-w", "--watch", action="store_true", help="go on, and print what changes")
    add("--no-headers", action="store_true")
    flags.add_cluster(parser)


def run(options: argparse.Namespace) -> int:
    reference, server = _reference(options.name), flags.server_for(options)
    try:
        parse_selector(options.selector)
    except ValueError as error:
        raise Invalid(f"--selector: {error}.") from None
    cluster = flags.cluster_on(server, options.context) if server else ""

    def ask() -> Answer:
        if server:
            return _from_server(server, cluster, reference, options)
        return _from_cluster(reference, options)

    if reference is None:
        print_list("waiting", lambda: [_plain(each) for each in ask().waits], options)
        return 0
    shown = None
    for answer in watching.repeatedly(ask):
        wait = _only(answer, reference)
        if wait is None:
            _show_started(reference, answer.phases, options, watched=shown is not None)
        elif (latest := watching.settled(_plain(wait))) != shown:
            if options.output in flags.FOR_PROGRAMS:
                screen.dump(wait, options.output, one_of_many=options.watch)
            else:
                screen.show([""] * (shown is not None))
                show_wait(wait)
            shown = latest
        if wait is None or not options.watch:
            break
    return 0


def _reference(words: Sequence[str]) -> Reference | None:
    """`train`, `job/train`, `job train` or `jobs.batch/train`."""
    if not words:
        return None
    *kinds, name = (part.strip() for part in "/".join(words).lower().split("/"))
    if len(kinds) > 1 or not name:
        raise Invalid("Name one workload, as NAME or KIND/NAME. Give its namespace with -n.")
    kind = kinds[0].partition(".")[0] if kinds else ""
    return Reference(SHORT_NAMES.get(kind, kind), name)


def _from_cluster(reference: Reference | None, options: argparse.Namespace) -> Answer:
    with direct.reading(options, options.namespace) as cluster:
        facts, terms = DirectFacts(cluster, options.namespace), parse_selector(options.selector)
        selected = {workload_of(p) for p in facts.pending() if matches(terms, p.metadata.labels)}
        named = [
            pod
            for pod in (facts.pods if reference else ())
            if reference
            and (reference.names("Pod", pod.metadata.name) or reference.names(*pod.owner))
        ]
        owners = {workload_of(pod) for pod in named if pod.status.phase == "Pending"}

        def wanted(workload: Workload) -> bool:
            is_named = not reference or workload in owners or reference.names(*workload[1:])
            return is_named and (not terms or workload in selected)

        return Answer(facts.waits(wanted), Counter(p.status.phase for p in named), cluster.home)


def _from_server(
    server: Server, cluster: str, reference: Reference | None, options: argparse.Namespace
) -> Answer:
    scope = {"cluster": cluster, "namespace": options.namespace}

    def waits(name: str) -> list[Waiting]:
        found = server.results("waiting", name=name, selector=options.selector, **scope)
        return msgspec.convert(found, list[Waiting])

    if reference is None:
        for each in server.results("clusters", name=cluster):
            if each["stale"] or not each["synced"]:
                screen.note(f"The server has no current view of {each['name']}.")
        return Answer(waits(""), Counter())
    deadline, name = time.monotonic() + PATIENCE, reference.name
    while True:
        # One that has another name was found by one of its pods.
        own = [w for w in waits(name) if reference.is_of(w.kind if w.name == name else "Pod")]
        phases = Counter[str]() if own else _phases(server, reference, scope)
        early = phases["Pending"] or any(each.summary == NOT_YET for each in own)
        if not early or time.monotonic() > deadline:
            return Answer(own, phases)
        time.sleep(0.5)


def _phases(server: Server, reference: Reference, scope: dict[str, str]) -> Counter[str]:
    phases = Counter[str]()
    for each in server.results("workloads", name=reference.name, **scope):
        phases.update(each["phases"] if reference.is_of(each["kind"]) else {})
    if not phases and reference.is_of("Pod"):
        phases.update(pod["phase"] for pod in server.results("pods", name=reference.name, **scope))
    return phases


def _only(answer: Answer, reference: Reference) -> Waiting | None:
    waits = [each for each in answer.waits if each.namespace == answer.home] or answer.waits
    if len(waits) > 1:
        which = few(f"{w.kind}/{w.name} in {w.cluster}/{w.namespace}" for w in waits)
        raise Invalid(
            f"Several are called {reference.name}: {which}. Give its kind, -n or --context."
        )
    return waits[0] if waits else None


def _show_started(
    reference: Reference, phases: Counter[str], options: argparse.Namespace, *, watched: bool
) -> None:
    title = "/".join(filter(None, reference))
    if not (phases or watched):
        where = f" in namespace {options.namespace}" if options.namespace else ""
        raise NotFound(f"Found no {title}{where} that waits or has pods.")
    if phases["Pending"]:
        raise NotFound(f"{title} has a Pending pod, but no explanation. It may be being deleted.")
    text = f"{title} is not waiting. {_pods(phases.items())}".rstrip()
    if options.output in flags.FOR_PROGRAMS:
        screen.note(text)
        screen.dump(None, options.output, one_of_many=options.watch)
    else:
        screen.show([text])


def _pods(phases: Iterable[tuple[str, int]]) -> str:
    counts = [f"{count:,} {phase}" for phase, count in sorted(phases)]
    return f"Its pods: {listing(counts)}." if counts else ""


def _plain(wait: Waiting) -> dict[str, object]:
    return msgspec.json.decode(msgspec.json.encode(wait), type=dict[str, object])
