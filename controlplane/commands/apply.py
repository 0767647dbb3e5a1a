"""`slotboard apply`: make a server's configuration as some files state it, or change nothing."""

import argparse
import sys

from controlplane.terminal import files, screen
from controlplane.terminal.server import Json, required_server
from devices.errors import Invalid

DONE = {"create": "created", "update": "changed", "prune": "pruned"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0, or 2 on an error."
    files.add_arguments(parser)
    parser.add_argument(
        "--dry-run",
        nargs="?",
        choices=("client", "server"),
        const="server",
        help="only say what it would do; the server checks it either way",
    )
    parser.add_argument("-y", "--yes", action="store_true", help="prune without asking")


def run(options: argparse.Namespace) -> int:
    server, body = required_server(), files.request_for(options)
    dry_run, warned = bool(options.dry_run), list[str]()
    if options.prune and not dry_run:
        trial = server.ask("POST", "files/apply", {"dry_run": "true"}, body)
        pruned = [each for each in trial["changes"] if each["action"] == "prune"]
        body["listed"] = [each["id"] for each in pruned]
        screen.show(f"Will prune {each['title']}" for each in pruned)
        warned = _warn(trial, warned)
        if pruned and sys.stdin.isatty() and not options.yes and not _agreed():
            raise Invalid("Nothing was changed.")
    outcome = server.ask("POST", "files/apply", {"dry_run": "true"} if dry_run else {}, body)
    _warn(outcome, warned)
    changes, suffix = outcome["changes"], " (dry run)" if dry_run else ""
    screen.show(f"{each['title']} {DONE[each['action']]}{suffix}" for each in changes)
    screen.show([f"{len(changes):,} changed, {outcome['unchanged']:,} unchanged{suffix}."])
    return 0


def _warn(outcome: Json, already: list[str]) -> list[str]:
    for warning in (each for each in outcome["warnings"] if each not in already):
        screen.note(f"Warning: {warning}")
    return list(outcome["warnings"])


def _agreed() -> bool:
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
