"""What `slotboard diff` and `slotboard apply` share."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from controlplane.terminal.options import read_file
from controlplane.terminal.server import Json
from devices.errors import Invalid
from devices.files.rules.documents import MAX_BYTES
from devices.text.documents import decoded

SUFFIXES = (".yaml", ".yml", ".json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-f",
        "--filename",
        action="extend",
        nargs="+",
        required=True,
        metavar="FILE",
        help="a file, a folder of them, or `-` for standard input; repeatable",
    )
    add("-R", "--recursive", action="store_true", help="as for kubectl; folders always are")
    add("--prune", action="store_true", help="remove what an apply made, and the files now lack")
    add("--set", default="default", metavar="NAME", help="keeps these files' pruning from others'")


def request_for(options: argparse.Namespace) -> Json:
    """The body of `files/apply/`."""
    files, room = [], MAX_BYTES
    for path in dict.fromkeys(each for given in options.filename for each in _paths(given)):
        data, name = read_file(path, room), "standard input" if path == "-" else path
        if (room := room - len(data)) < 0:
            raise Invalid(f"{name}: the files are larger than the limit of {MAX_BYTES >> 20} MiB.")
        try:
            text = decoded(data)
        except Invalid as error:
            raise Invalid(f"{name}: {error.detail}") from None
        if "\0" in text:
            raise Invalid(f"{name}: it contains a NUL, so it is not YAML.")
        files.append({"name": name.encode(errors="replace").decode(), "text": text})
    return {"files": files, "set": options.set, "prune": options.prune}


def _paths(given: str) -> Iterator[str]:
    """Hidden folders are left out: Git's, and those in which a ConfigMap keeps its copies."""
    folder = Path(given).expanduser()
    if given == "-" or not folder.is_dir():
        yield given
        return
    try:
        entries = sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError as error:  # Skipping it would prune what it holds.
        raise Invalid(f"{given}: {error.strerror}.") from None
    for each in entries:
        if each.is_dir() or each.suffix.lower() in SUFFIXES:
            yield from _paths(str(each))
