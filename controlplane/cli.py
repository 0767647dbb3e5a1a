"""The `slotboard` command."""

import argparse
import os
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

from devices.errors import Refusal
from devices.text.escaping import safe

# Only the chosen command's module is imported: most of them start without Django.
COMMANDS = {
    "serve": "run the dashboard, the API and the sync in one process",
    "why": "say why a workload waits, or list all that wait",
    "fit": "say whether a manifest's pods have a place, and where",
    "drain": "say where a node's pods would go; it evicts none",
    "get": "list a server's nodes, devices, workloads, findings and more",
    "export": "print a server's teams, grants, rates, settings, aliases and bindings",
    "diff": "show how such files differ from a server",
    "apply": "make a server as such files state it",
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
    "completion": "print a shell's script for completing these commands",
}
WITH_VALUE = {
    "-n",
    "--namespace",
    "--context",
    "--cluster",
    "--kubeconfig",
    "-o",
    "--output",
    "-l",
    "--selector",
    "-f",
    "--filename",
    "--filter",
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

    def error(self, message: str) -> NoReturn:
        self.exit(2, safe(f"{self.prog}: {message}. See --help.") + "\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"slotboard {version('slotboard')}")
        parser.exit()


def _command_first(arguments: Sequence[str]) -> list[str]:
    """kubectl takes `-n vision why` too."""
    for index, word in enumerate(arguments):
        if not word.startswith("-") and not (index and arguments[index - 1] in WITH_VALUE):
            return [word, *arguments[:index], *arguments[index + 1 :]]
    return list(arguments)


def parser_for(arguments: Sequence[str]) -> Parser:
    as_plugin = Path(sys.argv[0]).name.startswith("kubectl")
    parser = Parser(
        prog="kubectl slotboard" if as_plugin else "slotboard",
        description="A dashboard and control plane for devices in Kubernetes.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            module = import_module(f"controlplane.commands.{name.replace('-', '_')}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def complete_for_kubectl() -> None:
    """`kubectl_complete-slotboard`, which kubectl runs with the words typed so far."""
    from argcomplete.finders import CompletionFinder

    *before, last = sys.argv[1:] or [""]
    finder = CompletionFinder(parser_for(before), append_space=False, always_complete_options=False)
    start = "".join(f"{shlex.quote(word)} " for word in before)
    for state in count():
        if (match := finder.rl_complete(start + last, state)) is None:
            break
        print(match.removeprefix(start))
    print(":0")  # Where nothing matches, the shell offers files.


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = _command_first(sys.argv[1:] if arguments is None else arguments)
    if "_ARGCOMPLETE" in os.environ:  # The shell asks what could come next; this then exits.
        from argcomplete import autocomplete

        autocomplete(parser_for(os.environ.get("COMP_LINE", "").split()[1:]))
    parser = parser_for(arguments)
    if not arguments:
        parser.print_help(sys.stderr)
        return 2
    options, rest = parser.parse_known_args(arguments)
    # argparse ends a list of names at the first flag, but people type `get pods -n vision train`.
    if isinstance(getattr(options, "name", None), list) and not any(w[:1] == "-" for w in rest):
        options.name += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        return int(options.run(options))
    except CommandError as error:
        print(f"slotboard: {error}", file=sys.stderr)
        return 1
    except Refusal as error:
        print(safe(f"slotboard: {error.detail}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Exiting flushes it again.
        return 141
