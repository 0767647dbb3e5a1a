"""`slotboard explain`: an admission verdict from files alone."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from devices import topology
from devices.admissions.rules import judge
from devices.errors import Invalid, Refusal
from devices.inventory.quantity import format_cpu_list
from devices.manifests.workloads import Manifest, read_manifest
from devices.sources.dump import MAX_DUMP_BYTES, Dump, read_dump
from devices.text import documents
from devices.topology import Snapshot, Verdict

T = TypeVar("T")

BAD_INPUT = 2
EXIT_CODES = {topology.ADMITTED: 0, topology.REFUSED: 1, topology.UNCERTAIN: 3, topology.UNKNOWN: 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if admitted, 1 if refused, 2 on bad input, 3 if uncertain or unknown."
    add = parser.add_argument
    add("--node", metavar="DUMP", help="the output of `slotboard-agent dump`")
    add("-f", "--filename", metavar="MANIFEST", help="a Pod, or anything with a pod template")
    add("--workload", default="", metavar="NAME", help="which one, if the manifest has several")
    add("-o", "--output", choices=("text", "json"), default="text")
    add("--batch", metavar="FILE", help='JSON Lines of {"node", "pod"}; prints a verdict for each')
    add("--remedies", action="store_true", help="look for remedies in a batch too")


def run(options: argparse.Namespace) -> int:
    try:
        if options.batch and not (options.node or options.filename):
            return _batch(options.batch, options.remedies)
        if options.node and options.filename and not options.batch:
            return _single(options)
        raise Invalid("Give either --node DUMP and -f MANIFEST, or --batch FILE.")
    except Refusal as error:
        hint = " Use --workload." if error.code == "ambiguous" else ""
        print(f"slotboard explain: {error.detail}{hint}", file=sys.stderr)
        return BAD_INPUT


def _single(options: argparse.Namespace) -> int:
    snapshot = _snapshot(_read(options.node, lambda data: read_dump(_one_document(data))))
    manifest = _read(options.filename, lambda data: read_manifest(data, options.workload))
    if snapshot.too_wide:
        raise Invalid(f"{options.node}: {snapshot.missing}.")
    verdict = judge(snapshot, manifest)
    if options.output == "json":
        _write(msgspec.json.format(msgspec.json.encode(verdict)))
    else:
        _write("\n".join(_report(verdict, manifest, snapshot)).encode())
    return EXIT_CODES[verdict.verdict]


def _batch(path: str, remedies: bool) -> int:
    with _open(path) as file:
        for number, line in enumerate(_lines(file), start=1):
            if not line.strip():
                continue
            try:
                case = _one_document(line)
                if not isinstance(case, dict) or not case.keys() >= {"node", "pod"}:
                    raise Invalid('Expected an object with "node" and "pod".')
                snapshot, manifest = _snapshot(read_dump(case)), read_manifest(case["pod"])
                verdict = judge(snapshot, manifest, remedies=remedies)
            except Refusal as error:
                verdict = Verdict(topology.UNKNOWN, "", f"Bad input on line {number}: {error}")
            _write(msgspec.json.encode(verdict))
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


def _read(path: str, decode: Callable[[bytes], T]) -> T:
    with _open(path) as file:
        try:
            return decode(file.read(MAX_DUMP_BYTES + 1))
        except Refusal as error:
            error.detail = f"{path}: {error.detail}"
            raise


def _one_document(data: bytes) -> Any:
    found = documents.load_documents(data, MAX_DUMP_BYTES)
    if len(found) != 1:
        raise Invalid(f"Expected one JSON document, and found {len(found)}.")
    return found[0]


def _snapshot(dump: Dump) -> Snapshot:
    return topology.snapshot_of(dump.node, dump.report, dump.pods, missing=dump.missing)


def _write(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _report(verdict: Verdict, manifest: Manifest, snapshot: Snapshot) -> Iterator[str]:
    reason = f" ({verdict.reason})" if verdict.reason else ""
    node = snapshot.node.metadata.name or "the node"
    yield f"{manifest.title} on {node}: {verdict.verdict}{reason}"
    yield from filter(None, (verdict.summary, verdict.advice))
    pinned = [container for container in verdict.containers if container.cpu_ids]
    sections = {
        "Exclusive CPUs": [f"{each.name}: {format_cpu_list(each.cpu_ids)}" for each in pinned],
        "In the way": [f"{each.pod}: {each.summary}" for each in verdict.in_the_way],
        "Warnings": verdict.warnings,
    }
    for title, lines in sections.items():
        if lines:
            yield f"\n{title}:"
            yield from (f"  {line}" for line in lines)
