"""Reading the node's files, any of which may be absent or damaged."""

from pathlib import Path

MAX_BYTES = 16 * 2**20


class Unreadable(Exception):
    """One source cannot be read. The message is published, so it never quotes a file."""


class Missing(Unreadable):
    """There is no such file."""


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise Missing(f"{path} does not exist") from None
    except OSError as error:
        raise Unreadable(f"cannot read {path}: {error.strerror}") from None
    if len(text) > MAX_BYTES:
        raise Unreadable(f"{path} is larger than {MAX_BYTES >> 20} MiB")
    return text


def read_optional(path: Path) -> str:
    """A file's text without surrounding space; empty if there is no such file."""
    try:
        return read_text(path).strip()
    except Missing:
        return ""
