"""`slotboard hooks`: the webhook and the extender, where browsing cannot delay them."""

import argparse

from controlplane.cli import CommandError
from controlplane.runtime import hooks, scaled, startup, status, web


def add_arguments(parser: argparse.ArgumentParser) -> None:
    hooks.add_arguments(parser)
    status.add_arguments(parser)
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    listener = hooks.from_options(options)
    if listener is None:
        raise CommandError("Give --hooks-bind, --hooks-cert and --hooks-key.")
    servers = [listener, *status.servers(options)]
    scaled.start(options.data_dir)
    web.serve(servers)
    return 0
