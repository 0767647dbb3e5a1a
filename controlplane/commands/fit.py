"""`slotboard fit`: whether a manifest has a place, from a server or from the cluster itself."""

import argparse
from typing import Any

import msgspec

from controlplane.terminal import direct, screen
from controlplane.terminal import options as flags
from controlplane.terminal.answers import FIT_EXIT_CODES, show_fit
from devices.errors import Invalid, Refusal
from devices.inventory.objects import Node
from devices.manifests.workloads import objects_in
from devices.scheduler.cluster import matching
from devices.simulations.rules import fit
from devices.simulations.rules.jobs import Job, job_in, label_key
from devices.simulations.rules.results import FIT, Result, tally
from devices.text.documents import MAX_BYTES
from devices.topology.verdict import cannot_judge


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 if all of it fits, 1 if not, 2 on an error, 3 if that is unknown."
    add = parser.add_argument
    add("-f", "--filename", required=True, metavar="MANIFEST", help="`-` is standard input")
    flags.add_namespace(parser, "for objects that name none", every=False)
    add("--workload", default="", metavar="NAME", help="only this one, if the manifest has several")
    add("--within", default="", metavar="LABEL", help="keep all pods in one value of a node label")
    add("-l", "--selector", default="", help="look only at these nodes")
    flags.add_output(parser)
    flags.add_cluster(parser)


def run(options: argparse.Namespace) -> int:
    data = flags.read_file(options.filename, MAX_BYTES)
    label_key(options.within)
    if server := flags.server_for(options):
        objects, _ = _read(data, options.namespace, options)
        question = {"kind": FIT, "cluster": flags.cluster_on(server, options.context)}
        question |= {"workload": options.workload, "within": options.within}
        with screen.progress() as tell:
            body = question | {"pod": objects, "node_selector": options.selector}
            result = msgspec.convert(server.run("simulations", body, tell), Result)
    else:
        with direct.reading(options) as cluster:
            _, job = _read(data, options.namespace or cluster.home, options)
            result = _simulate(cluster, job, options.selector)
    if options.output in flags.FOR_PROGRAMS:
        screen.dump(result, options.output)
    else:
        show_fit(result, wide=options.output == "wide")
    return FIT_EXIT_CODES[result.fits]


def _read(data: bytes, namespace: str, options: argparse.Namespace) -> tuple[list[Any], Job]:
    """Its objects, in the namespace in which kubectl would create them; and its job."""
    try:
        objects = [raw | {"kind": kind} for kind, raw in objects_in(data) if kind != "Secret"]
        for each in objects:
            if isinstance(metadata := each.setdefault("metadata", {}), dict) and namespace:
                own = metadata["namespace"] = metadata.get("namespace") or namespace
                if options.namespace not in ("", own):
                    raise Invalid(f"It names the namespace {own}, and -n names {namespace}.")
        return objects, job_in(objects, options.workload, options.within)
    except Refusal as error:
        raise Invalid(f"{options.filename}: {error.detail}") from None


def _simulate(source: direct.Direct, job: Job, selector: str) -> Result:
    source.namespaces = sorted({each.pod.metadata.namespace for each in job.manifests})
    cluster = source.cluster()
    nodes = matching(cluster, selector)
    if source.objects(Node) is None:
        return Result(cannot_judge(cluster.doubt), tally(()), roles=job.role_counts())
    source.tell(f"Trying {len(nodes):,} nodes")
    return fit.simulate(job, {source.name: (cluster, nodes)}).naming_holders()
