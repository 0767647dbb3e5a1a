"""`slotboard beat`: sends the periodic tasks. Run one; a second only doubles them."""

import argparse

from controlplane.runtime import scaled, startup, status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    status.add_arguments(parser)
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    servers = status.servers(options)
    scaled.start(options.data_dir)

    from controlplane.runtime import workers

    with workers.clock() as thread:
        return workers.supervise(thread, servers)
