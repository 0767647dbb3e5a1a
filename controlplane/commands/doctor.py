"""`slotboard doctor`: checks access, agents and hooks, and says what to fix."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain

from controlplane import datadir, kube
from controlplane.cli import CommandError
from controlplane.doctor import Level, Note, access, agents
from controlplane.runtime import clusters, startup

Section = tuple[str, Iterable[Note]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    clusters.add_arguments(parser)
    startup.add_data_dir(parser)
    parser.add_argument("--demo", action="store_true", help="check the demo's installation")


def run(options: argparse.Namespace) -> int:
    if options.demo:
        options.data_dir /= datadir.DEMO_FOLDER
    named = options.kubeconfig or options.context
    installed = datadir.existing_key(options.data_dir)
    levels = set()
    with startup.database():
        for title, notes in _installation(options) if installed and not named else _direct(options):
            print(title)
            for note in notes:
                print(f"  {note.level:<4}  {note.text}" + (note.fix and f"\n{'':8}{note.fix}"))
                levels.add(note.level)
    return int(Level.FAIL in levels)


def _direct(options: argparse.Namespace) -> Iterator[Section]:
    contexts = clusters.contexts(options)
    if not contexts:
        has_demo = datadir.stored_key(options.data_dir / datadir.DEMO_FOLDER)
        hint = " For its demo, add --demo." if has_demo else ""
        raise CommandError(
            f"There is no kubeconfig, and no installation in {options.data_dir}.{hint}"
        )
    for context in contexts:
        connect = partial(kube.connect, options.kubeconfig, context)
        yield f"Context {context}", _cluster(connect, writes=options.allow_writes)
    print("To check sync and hooks too, run it with an installation's --data-dir or settings.")


def _installation(options: argparse.Namespace) -> Iterator[Section]:
    startup.start_django(options.data_dir)

    from devices.core import disk

    if disk.is_full():  # SQLite may then fail even to open its file.
        yield "Installation", iter([Note(Level.FAIL, disk.FULL)])
        return
    if startup.unapplied_migrations():
        raise CommandError("The database is not migrated. Run `slotboard serve` or `migrate`.")

    from controlplane.connections import client_for
    from controlplane.doctor import installation
    from devices.models import Cluster

    yield "Installation", chain(installation.services(), installation.alerts(datetime.now(UTC)))
    for cluster in Cluster.objects.filter(paused=False, demo=False):
        writes, now = cluster.allow_writes or options.allow_writes, datetime.now(UTC)
        stored = [
            *installation.sync(cluster, now),
            *installation.webhook(cluster, now),
            *installation.extender(cluster),
        ]
        direct = _cluster(partial(client_for, cluster), writes=writes)
        yield f"Cluster {cluster.name}", chain(direct, stored)


def _cluster(connect: Callable[[], kube.Client], *, writes: bool) -> Iterator[Note]:
    try:
        with connect() as client:
            yield from access.check(client, writes=writes)
            yield from agents.check(client, datetime.now(UTC))
    except kube.Forbidden:
        yield Note(Level.WARN, "Without those rights, the agents cannot be checked.")
    except (kube.KubeError, ValueError) as error:
        yield Note(
            Level.FAIL, str(error), "Check that `kubectl get nodes` works with this context."
        )
