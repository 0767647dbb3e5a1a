"""The flags and files that several commands take."""

import argparse
import sys
from pathlib import Path

from controlplane.terminal.screen import note
from controlplane.terminal.server import Server, named_server
from devices.errors import Invalid, NotFound
from devices.inventory.names import DNS_LABEL, cluster_name_for

FOR_PROGRAMS = ("json", "yaml")


def add_output(parser: argparse.ArgumentParser, *further: str) -> None:
    forms = ("text", "wide", *FOR_PROGRAMS, *further)
    parser.add_argument("-o", "--output", type=str.lower, choices=forms, default="text")


def add_namespace(parser: argparse.ArgumentParser, meaning: str, *, every: bool = True) -> None:
    parser.add_argument("-n", "--namespace", type=_namespace, default="", help=meaning)
    if every:
        parser.add_argument(
            "-A",
            "--all-namespaces",
            dest="namespace",
            action="store_const",
            const="",
            help="all namespaces, which is the default",
        )


def add_cluster(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--kubeconfig", type=Path, metavar="FILE", help="read without SLOTBOARD_URL")
    add(
        "--context",
        "--cluster",
        default="",
        metavar="NAME",
        help="a context of the kubeconfig or, with SLOTBOARD_URL, a cluster of that server",
    )


def server_for(options: argparse.Namespace) -> Server | None:
    server = named_server()
    if server and options.kubeconfig:
        note(f"SLOTBOARD_URL is set, so {server.url} answers, and --kubeconfig is not read.")
    return server


def cluster_on(server: Server, context: str) -> str:
    """Empty for all of them. A misspelt one would pass for a cluster with nothing in it."""
    if not context:
        return ""
    try:
        return str(server.get(f"clusters/{cluster_name_for(context)}")["name"])
    except NotFound:
        known = ", ".join(each["name"] for each in server.results("clusters")[:10]) or "none"
        raise NotFound(f"{server.url} has no cluster {context}. It has: {known}.") from None


def read_file(path: str, limit: int) -> bytes:
    """`-` is standard input. It stops just past the limit, which its parser then reports."""
    try:
        if path == "-":
            return sys.stdin.buffer.read(limit + 1)
        with Path(path).expanduser().open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}.") from None


def _namespace(text: str) -> str:
    name = text.strip().lower()
    if name and not DNS_LABEL.fullmatch(name):
        raise argparse.ArgumentTypeError(f"{text[:80]!r} is not a namespace's name")
    return name
