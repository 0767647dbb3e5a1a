"""`slotboard move`: an embedded installation to PostgreSQL. Its data folder is left as it is."""

import argparse
import os

from controlplane import datadir
from controlplane.cli import CommandError
from controlplane.runtime import startup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Stop `slotboard serve` first, and name the target in SLOTBOARD_DATABASE_URL."
    parser.add_argument("--replace", action="store_true", help="discard PostgreSQL's own data")
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    folder = options.data_dir
    if not os.environ.get("SLOTBOARD_DATABASE_URL", "").strip():
        raise CommandError("Set SLOTBOARD_DATABASE_URL to the PostgreSQL database to move to.")
    if not (os.access(folder / datadir.DATABASE_FILE, os.F_OK) and datadir.existing_key(folder)):
        raise CommandError(f"There is no installation in {folder}. Give --data-dir.")
    startup.start_django(folder)

    from controlplane.backups import moving

    moving.move(folder, replace=options.replace)
    print("Moved. Keep the secret key: every process needs it in SLOTBOARD_SECRET_KEY.")
    if datadir.stored_key(folder) == datadir.existing_key(folder):
        print(f"It is in {folder / datadir.KEY_FILE}.")
    return 0
