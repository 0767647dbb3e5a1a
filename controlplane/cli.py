"""The `slotboard` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

# Only the chosen command's module is imported: most of them start without Django.
COMMANDS = {
    "serve": "run the dashboard, the API and the sync in one process",
    "explain": "say whether a node's kubelet would admit a pod, and why",
    "sign-in-link": "print a link that signs a user in once",
    "manifests": "print what to install in a cluster",
    "doctor": "check access, agents and hooks, and say what to fix",
    "backup": "write the database and its secret key to a file",
    "restore": "fill the database from a backup",
    "move": "move an embedded installation to PostgreSQL",
    "migrate": "scaled out: prepare the database, and name the clusters",
    "web": "scaled out: serve pages, the API and websockets",
    "hooks": "scaled out: serve the quota webhook and the scheduler extender",
    "worker": "scaled out: sync clusters and run jobs",
    "beat": "scaled out: send the periodic tasks",
}


class CommandError(Exception):
    """Ends the command with one line, and no traceback."""


def absolute_path(text: str) -> Path:
    """The type of an argument that names a file or folder."""
    return Path(text).expanduser().absolute()


class Parser(argparse.ArgumentParser):
    """Takes no abbreviations, which a flag added in a later release could make ambiguous."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = Parser(
        prog="slotboard", description="A dashboard and control plane for devices in Kubernetes."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            module = import_module(f"controlplane.commands.{name.replace('-', '_')}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except CommandError as error:
        print(f"slotboard: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Exiting flushes it again.
        return 141
