"""The flags that name a process's clusters. Importing this does not need Django."""

import argparse

from controlplane import kube
from controlplane.cli import CommandError, absolute_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kubeconfig",
        type=absolute_path,
        metavar="F",
        help="default: as kubectl finds it, or the pod's service account",
    )
    parser.add_argument(
        "--context",
        action="append",
        type=str.strip,
        default=[],
        metavar="C",
        help="a context to sync; repeat it for more (default: the current one)",
    )
    parser.add_argument(
        "--allow-writes",
        action="store_true",
        help="let repairs, bindings and the extender write to these contexts' clusters",
    )


def contexts(options: argparse.Namespace) -> list[str]:
    """The contexts to sync, each checked as far as files can tell. None without a kubeconfig."""
    if options.demo:
        if options.kubeconfig or options.context:
            raise CommandError("The demo never mixes with real clusters: leave out --demo.")
        return []
    try:
        found = kube.contexts(options.kubeconfig)
        if found is None and not options.context:
            return []
        names = list(dict.fromkeys(options.context or [found.current if found else ""]))
        for name in names:
            kube.connect(options.kubeconfig, name or None).close()
    except kube.KubeconfigError as error:
        raise CommandError(error.message) from None
    return names
