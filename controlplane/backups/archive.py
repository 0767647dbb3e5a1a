"""Packing and unpacking a data folder. Free of Django."""

import gzip
import os
import sys
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from controlplane.cli import CommandError
from controlplane.datadir import DATABASE_FILE, KEY_FILE

MEMBERS = (KEY_FILE, DATABASE_FILE)
STREAM = "-"


def pack(folder: Path, name: str) -> None:
    try:
        with _output(name) as file, tarfile.open(fileobj=file, mode="w|gz") as archive:
            for member in MEMBERS:
                (folder / member).chmod(0o600)
                archive.add(folder / member, member)
    except OSError as error:
        raise CommandError(f"Cannot write {name}: {error.strerror}.") from None


def unpack(name: str, folder: Path) -> None:
    try:
        with (
            sys.stdin.buffer if name == STREAM else Path(name).open("rb") as file,
            gzip.open(file) as plain,
            tarfile.open(fileobj=plain, mode="r|") as archive,
        ):
            for member in archive:
                if member.name in MEMBERS and member.isfile():
                    archive.makefile(member, str(folder / member.name))
            plain.read(2**20)  # The checksum is at the very end.
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError):
        raise CommandError(f"{name} is damaged, or is not a Slotboard backup.") from None
    except OSError as error:
        raise CommandError(f"Cannot unpack {name}: {error.strerror}.") from None
    if lacking := [member for member in MEMBERS if not (folder / member).exists()]:
        raise CommandError(f"{name} is not a Slotboard backup: it has no {lacking[0]}.")


@contextmanager
def _output(name: str) -> Iterator[IO[bytes]]:
    if name == STREAM:
        yield sys.stdout.buffer
        return
    # Private from its first byte, and never a half-written file in place of an earlier backup.
    with TemporaryDirectory(dir=Path(name).parent, prefix=".slotboard-") as folder:
        draft = Path(folder, "backup")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(name)
