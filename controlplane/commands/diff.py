"""`slotboard diff`: what `slotboard apply` would change."""

import argparse

from controlplane.terminal import files, screen
from controlplane.terminal.screen import Styled
from controlplane.terminal.server import required_server
from devices.text.writing import difference

STYLES = {"+": "green", "-": "red", "@": "cyan"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 0 with no difference, 1 with one, 2 on an error."
    files.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    server, body = required_server(), files.request_for(options)
    outcome = server.ask("POST", "files/apply", {"dry_run": "true"}, body)
    for change in outcome["changes"]:
        sides = f"--- server: {change['title']}", f"+++ files: {change['title']}"
        lines = difference(change["before"], change["after"]).split("\n")
        screen.show(Styled(side, "bold") for side in sides)
        screen.show(Styled(line, STYLES.get(line[:1], "")) for line in lines)
    for warning in outcome["warnings"]:
        screen.note(f"Warning: {warning}")
    return 1 if outcome["changes"] else 0
