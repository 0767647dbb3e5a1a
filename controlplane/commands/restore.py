"""`slotboard restore`: a backup into SQLite or PostgreSQL, whichever it came from."""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from controlplane import datadir
from controlplane.backups import archive
from controlplane.cli import CommandError
from controlplane.runtime import presence, startup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a backup, or - for standard input")
    parser.add_argument("--replace", action="store_true", help="discard the database's own data")
    parser.add_argument(
        "--while-running",
        action="store_true",
        help="with --replace, where the server cannot be stopped first; restart it straight after",
    )
    parser.add_argument("--demo", action="store_true", help="into the demo's own folder")
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    with TemporaryDirectory() as name:
        folder = Path(name)
        archive.unpack(options.file, folder)
        key = datadir.stored_key(folder)
        given = os.environ.get("SLOTBOARD_SECRET_KEY", "").strip()
        if given and given != key:
            raise CommandError(
                "SLOTBOARD_SECRET_KEY is not the backup's key, which its credentials need. "
                f"Set it to the output of: tar -xOf {options.file} {datadir.KEY_FILE}"
            )
        demo = options.data_dir / datadir.DEMO_FOLDER
        if not (options.demo or given) and key == datadir.stored_key(demo):
            raise CommandError(f"This is a backup of the demo in {demo}. Add --demo.")
        data_dir = demo if options.demo else options.data_dir
        former = datadir.stored_key(data_dir)
        startup.start_django(data_dir)
        with startup.database():
            if options.replace and not options.while_running and presence.has_server():
                raise CommandError(
                    "A server is using this database, and would go on with the old secret key. "
                    "Stop it first. In its own pod, add --while-running and restart it afterwards."
                )

        from controlplane.backups import installation

        installation.load(
            folder / datadir.DATABASE_FILE, replace=options.replace, demo=options.demo
        )
    if not given:
        _install_key(data_dir, key, former)
    print("Restored. Start Slotboard, or restart it.")
    print("Writes to every cluster are off until an administrator allows them on its Manage page.")
    return 0


def _install_key(folder: Path, key: str, former: str) -> None:
    file = folder / datadir.KEY_FILE
    if former and former != key:  # It may be the only copy, and open another database.
        file.rename(f"{file}.replaced-{int(time.time())}")
    file.touch(mode=0o600)
    file.write_text(key)
