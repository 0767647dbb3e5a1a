"""`slotboard migrate`: prepares the database for the scaled-out commands."""

import argparse
from pathlib import Path

from controlplane.cli import CommandError, absolute_path
from controlplane.runtime import clusters, startup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --kubeconfig, --context or --demo, the clusters stay as they are."
    clusters.add_arguments(parser)
    parser.add_argument("--demo", action="store_true", help="add the simulated clusters")
    parser.add_argument(
        "--move-from",
        type=absolute_path,
        metavar="D",
        help="if the database has never been used, first fill it from this embedded data folder",
    )
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    # Unlike `serve`, never the current context unasked: this may run on anybody's laptop.
    named = options.kubeconfig or options.context
    if options.allow_writes and not named:
        raise CommandError("--allow-writes applies to the clusters of --kubeconfig or --context.")
    contexts = clusters.contexts(options) if named else []
    if options.move_from and not options.move_from.is_dir():
        raise CommandError(f"There is no folder {options.move_from} to move from.")
    startup.start_django(options.move_from or options.data_dir)
    if options.move_from:
        _move_in(options.move_from)
    startup.migrate()

    from controlplane.demo import register_demo
    from controlplane.runtime.contexts import adopt
    from devices.clusters.services.registry import add_new_sources
    from devices.people.services import users

    with startup.database():
        if options.demo:
            register_demo()
        elif named:
            adopt(options.kubeconfig, contexts, allow_writes=options.allow_writes)
        else:
            add_new_sources()
        users.first_administrator()
    print("The database is ready.")
    return 0


def _move_in(folder: Path) -> None:
    from controlplane.backups import moving

    if moving.is_wanted(folder):
        moving.move(folder, replace=False)
        print(f"Copied the embedded installation in {folder}.")
    else:
        print(f"Copied nothing: the database already has data, or {folder} holds none.")
