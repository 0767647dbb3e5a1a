"""`slotboard backup`: the database and its secret key in one file, while Slotboard runs."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from controlplane import datadir
from controlplane.backups import archive
from controlplane.cli import CommandError
from controlplane.runtime import startup


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .tar.gz to write, or - for standard output")
    parser.add_argument("--demo", action="store_true", help="the demo's, which has its own folder")
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    if options.file == archive.STREAM and sys.stdout.isatty():
        raise CommandError("A terminal would garble the backup. Redirect it, without `exec -t`.")
    demo = options.data_dir / datadir.DEMO_FOLDER
    data_dir = demo if options.demo else options.data_dir
    key = datadir.existing_key(data_dir)
    if not key and datadir.stored_key(demo):
        raise CommandError(f"{data_dir} holds only a demo. To back that up, add --demo.")
    if not key:
        raise CommandError(
            f"There is no installation in {data_dir}. "
            "Give --data-dir, or set SLOTBOARD_SECRET_KEY and SLOTBOARD_DATABASE_URL."
        )
    startup.start_django(data_dir)

    from controlplane.backups import installation

    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / datadir.KEY_FILE).write_text(key)
        installation.save(folder / datadir.DATABASE_FILE)
        archive.pack(folder, options.file)
    print("Backed up. The file holds the secret key: guard it like a password.", file=sys.stderr)
    return 0
