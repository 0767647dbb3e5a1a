"""`slotboard worker`: syncs clusters and runs jobs. Run as many as you like."""

import argparse

from controlplane.celery import SYNC_QUEUE, WORK_QUEUE
from controlplane.cli import CommandError
from controlplane.runtime import scaled, startup, status

QUEUES = (SYNC_QUEUE, WORK_QUEUE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--queue",
        choices=QUEUES,
        help="only sync clusters, or only do the other work (default: both)",
    )
    parser.add_argument(
        "--max-clusters",
        type=_count,
        metavar="N",
        help="with --queue sync: leave clusters beyond so many to other workers",
    )
    status.add_arguments(parser)
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    if options.max_clusters and options.queue != SYNC_QUEUE:
        raise CommandError("--max-clusters needs --queue sync, or sync could starve other work.")
    servers = status.servers(options)
    scaled.start(options.data_dir)

    from controlplane.runtime import workers

    queues = [options.queue] if options.queue else QUEUES
    with workers.worker(queues, options.max_clusters or workers.THREADS) as thread:
        return workers.supervise(thread, servers)


def _count(text: str) -> int:
    if not (text.strip().isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of 1 or more")
    return int(text)
