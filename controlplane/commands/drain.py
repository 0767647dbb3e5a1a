"""`slotboard drain`: where a node's pods would go. It evicts none."""

import argparse

import msgspec
from msgspec.structs import replace

from controlplane.terminal import direct, screen
from controlplane.terminal import options as flags
from controlplane.terminal.answers import show_drain
from controlplane.terminal.server import Server
from devices.errors import Forbidden, Invalid, NotFound
from devices.inventory.objects import Node, Pod
from devices.scheduler.cluster import matching
from devices.simulations.rules import drain
from devices.simulations.rules.budgets import Budget
from devices.simulations.rules.results import DRAIN, Result
from devices.text.wording import few, listing
from devices.topology import ADMITTED, REFUSED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits 0 if every pod has a place, 1 if one has none, 2 on an error, 3 if that is unknown."
    )
    add = parser.add_argument
    add("node", nargs="?", default="", metavar="NODE")
    add("-l", "--selector", default="", help="in place of NODE: the nodes to empty")
    add("--to", default="", metavar="SELECTOR", help="the nodes that may take the pods")
    flags.add_output(parser)
    flags.add_cluster(parser)


def run(options: argparse.Namespace) -> int:
    node, whole = options.node.strip().lower().rpartition("/")[2], True
    if bool(node) == bool(options.selector.strip()):
        raise Invalid("Name either a node, or several with -l SELECTOR.")
    if server := flags.server_for(options):
        cluster = flags.cluster_on(server, options.context)
        if not node:
            cluster = _cluster_of(server, cluster, options.selector)
        question = {"kind": DRAIN, "cluster": cluster, "node": node, "node_selector": options.to}
        with screen.progress() as tell:
            body = question | {"from_selector": options.selector}
            result = msgspec.convert(server.run("simulations", body, tell), Result)
    else:
        with direct.reading(options) as source:
            result, whole = _simulate(source, node, options), source.is_whole(Pod)
    if options.output in flags.FOR_PROGRAMS:
        screen.dump(result, options.output)
    else:
        show_drain(result, wide=options.output == "wide")
    if result.counts[REFUSED]:
        return 1
    return 0 if whole and result.counts[ADMITTED] == len(result.pods) else 3


def _cluster_of(server: Server, cluster: str, selector: str) -> str:
    """The one cluster that has such nodes."""
    names = [cluster] if cluster else [each["name"] for each in server.results("clusters")]
    having = [
        name
        for name in names
        if server.get("nodes", cluster=name, selector=selector, limit=1)["results"]
    ]
    if not having:
        raise NotFound(f"No node matches {selector}.")
    if len(having) > 1:
        raise Invalid(f"{few(having)} have such nodes. Choose one with --context.")
    return str(having[0])


def _simulate(source: direct.Direct, node: str, options: argparse.Namespace) -> Result:
    if source.objects(Node) is None:
        raise Forbidden("You may not list the cluster's nodes, which a drain needs.")
    cluster = source.cluster()
    if node and node not in cluster.nodes:
        raise NotFound(f"There is no node {node}.")
    emptied = [node] if node else matching(cluster, options.selector)
    if not emptied:
        raise NotFound(f"No node matches {options.selector}.")
    source.tell("Finding a place for each pod")
    others, budgets = matching(cluster, options.to), source.objects(Budget)
    result = drain.simulate(source.name, cluster, emptied, others, budgets, {})
    if cluster.only is None:
        return result
    scope = f"only the pods of {listing(cluster.only)}" if cluster.only else "no pods"
    summary = f"You may read {scope}, and this leaves out all others. {result.summary}"
    return replace(result, summary=summary, waves=(), commands=())
