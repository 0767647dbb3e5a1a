"""`slotboard explain`: a kubelet's verdict, or a whole cluster's fit, from files alone."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
from msgspec.structs import replace

from controlplane.commands.explain_text import report
from controlplane.terminal import screen
from controlplane.terminal.answers import FIT_EXIT_CODES, show_fit
from devices import topology
from devices.admissions.rules import judge
from devices.errors import Invalid, Refusal
from devices.manifests.workloads import Manifest, read_workload
from devices.scheduler.cluster import Cluster
from devices.scheduler.files import MAX_CLUSTER_BYTES, cluster_in, read_cluster
from devices.simulations.rules import fit
from devices.simulations.rules.jobs import Job, job_in, label_key
from devices.simulations.rules.results import Result, tally
from devices.sources.dump import MAX_DUMP_BYTES, Dump, read_dump
from devices.text import documents
from devices.text.escaping import safe
from devices.topology import Snapshot, Verdict

T = TypeVar("T")

BAD_INPUT = 2
NO_DESTINATIONS = "One node's dump does not show whether a moved pod has another node to go to."
EXIT_CODES = {topology.ADMITTED: 0, topology.REFUSED: 1, topology.UNCERTAIN: 3, topology.UNKNOWN: 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 if it is admitted or fits, 1 if not, 2 on bad input, 3 if uncertain or unknown."
    )
    add = parser.add_argument
    add("--node", metavar="DUMP", help="the output of `slotboard-agent dump`")
    add("--cluster", metavar="FILE", help="a cluster's objects, from `kubectl get ... -A -o json`")
    add("--within", default="", metavar="LABEL", help="keep all pods in one value of a node label")
    add("-f", "--filename", metavar="MANIFEST", help="a Pod, or anything with a pod template")
    add("--workload", default="", metavar="NAME", help="which one, if the manifest has several")
    add("-o", "--output", choices=("text", "json"), default="text")
    add("--batch", metavar="FILE", help='JSON Lines of {"node" or "cluster", "pod"}; answers each')
    add("--remedies", action="store_true", help="look for remedies in a batch too")


def run(options: argparse.Namespace) -> int:
    try:
        given = {
            name for name in ("node", "cluster", "filename", "batch") if getattr(options, name)
        }
        if given == {"batch"}:
            return _batch(options.batch, options.remedies)
        if given == {"node", "filename"}:
            return _single(options)
        if given == {"cluster", "filename"}:
            return _whole_cluster(options)
        raise Invalid("Give -f MANIFEST with --node DUMP or --cluster FILE; or --batch FILE alone.")
    except Refusal as error:
        hint = " Use --workload." if error.code == "ambiguous" else ""
        lines = f"slotboard explain: {error.detail}{hint}".splitlines()
        print(*map(safe, lines), sep="\n", file=sys.stderr)
        return BAD_INPUT


def _single(options: argparse.Namespace) -> int:
    snapshot = _snapshot(_read(options.node, lambda data: read_dump(_one_document(data))))
    manifest = _read(options.filename, lambda data: read_workload(data, options.workload))
    if snapshot.too_wide:
        raise Invalid(f"{options.node}: {snapshot.missing}.")
    verdict = _on_one_node(snapshot, manifest, remedies=True)
    if options.output == "json":
        screen.dump(verdict, "json")
    else:
        screen.show(report(verdict, manifest[0], snapshot))
    return EXIT_CODES[verdict.verdict]


def _on_one_node(snapshot: Snapshot, roles: Sequence[Manifest], remedies: bool) -> Verdict:
    verdict = judge(snapshot, roles, remedies=remedies)
    if any(remedy.pods for remedy in verdict.remedies):
        return replace(verdict, warnings=(*verdict.warnings, NO_DESTINATIONS))
    return verdict


def _whole_cluster(options: argparse.Namespace) -> int:
    try:
        within = label_key(options.within)
    except Invalid as error:
        raise Invalid(f"--within: {error.detail}") from None
    cluster = _read(options.cluster, read_cluster, MAX_CLUSTER_BYTES)
    job = _read(options.filename, lambda data: job_in(data, options.workload, within))
    result = _fit(job, cluster)
    if options.output == "json":
        screen.dump(result, "json")
    else:
        show_fit(result)
    return FIT_EXIT_CODES[result.fits]


def _fit(job: Job, cluster: Cluster) -> Result:
    return fit.simulate(job, {"": (cluster, list(cluster.nodes))}).naming_holders()


def _answer(case: Any, remedies: bool) -> Verdict | Result:
    if not isinstance(case, dict) or "pod" not in case or ("node" in case) == ("cluster" in case):
        raise Invalid('Expected an object with "pod", and "node" or "cluster".')
    if "node" in case:
        return _on_one_node(_snapshot(read_dump(case)), read_workload(case["pod"]), remedies)
    cluster = cluster_in(case["cluster"])
    return _fit(job_in(case["pod"], within=str(case.get("within") or "")), cluster)


def _batch(path: str, remedies: bool) -> int:
    with _open(path) as file:
        for number, line in enumerate(_lines(file), start=1):
            if not line.strip():
                continue
            case = None
            try:
                case = _one_document(line)
                answer = _answer(case, remedies)
            except Refusal as error:
                problem = f"Bad input on line {number}: {error}"
                of_cluster = isinstance(case, dict) and "cluster" in case
                answer = (
                    Result(problem, tally(()))
                    if of_cluster
                    else Verdict(topology.UNKNOWN, "", problem)
                )
            _write(msgspec.json.encode(answer))
    return 0


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    """Each line, cut short just past the limit."""
    while line := file.readline(MAX_DUMP_BYTES + 1):
        yield line
        while len(line) > MAX_DUMP_BYTES and not line.endswith(b"\n"):
            line = file.readline(MAX_DUMP_BYTES + 1)


def _open(path: str) -> AbstractContextManager[IO[bytes]]:
    try:
        return nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb")
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}.") from None


def _read(path: str, parse: Callable[[bytes], T], limit: int = MAX_DUMP_BYTES) -> T:
    with _open(path) as file:
        try:
            return parse(file.read(limit + 1))
        except Refusal as error:
            error.detail = f"{path}: {error.detail}"
            raise


def _one_document(data: bytes) -> Any:
    found = documents.load_documents(data, MAX_DUMP_BYTES, MAX_DUMP_BYTES // 8)
    if len(found) != 1:
        raise Invalid(f"Expected one JSON document, and found {len(found)}.")
    return found[0]


def _snapshot(dump: Dump) -> Snapshot:
    return topology.snapshot_of(dump.node, dump.report, dump.pods, missing=dump.missing)


def _write(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()
