"""`slotboard export`: a server's configuration, as the YAML that `slotboard apply` takes."""

import argparse

from controlplane.terminal import screen
from controlplane.terminal.server import required_server
from devices.files.rules.documents import schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--schema", action="store_true", help="print the files' JSON Schema instead"
    )


def run(options: argparse.Namespace) -> int:
    screen.verbatim(schema() if options.schema else required_server().get("files/export"))
    return 0
