"""Output for people and for programs. Nothing that a cluster or a file says can move the cursor.

Rich is imported only for a terminal or for wide characters: that takes as long as a whole list.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from devices.text.escaping import safe

if TYPE_CHECKING:
    from rich.console import Console

GAP = "   "
_NOT_ASCII = re.compile(r"[^\n -~]")


class Styled(str):
    """Text with one of Rich's styles, which only a terminal gets."""

    style: str

    def __new__(cls, text: str, style: str) -> "Styled":
        made = super().__new__(cls, text)
        made.style = style
        return made


def show(lines: Iterable[str]) -> None:
    _write("".join(f"{_painted(safe(line), line)}\n" for line in lines))


def note(text: str) -> None:
    """Beside the answer, so that a pipe gets only the answer."""
    print(safe(text), file=sys.stderr)


def verbatim(text: str) -> None:
    """YAML that is already escaped. A terminal gets it line by line all the same."""
    if sys.stdout.isatty():
        show(text.split("\n")[:-1])
    else:
        _write(text)


def dump(value: Any, form: str, *, one_of_many: bool = False) -> None:
    """As `json` or `yaml`. Both escape what a terminal would act on."""
    if form == "yaml":
        from devices.text.writing import as_yaml

        _write("---\n" * one_of_many + as_yaml(value))
        return
    import msgspec

    text = msgspec.json.format(msgspec.json.encode(value), indent=0 if one_of_many else 2).decode()
    _write(_NOT_ASCII.sub(lambda c: c[0] if c[0].isprintable() else json.dumps(c[0])[1:-1], text))
    _write("\n")


class Table:
    """Columns as kubectl aligns them. They never narrow, so later rows line up under earlier."""

    def __init__(self, headings: Sequence[str], *, headed: bool = True, indent: str = "") -> None:
        self._unshown = [[Styled(each.upper(), "bold") for each in headings]] if headed else []
        self._widths, self._indent = [0] * len(headings), indent

    def show(self, rows: Iterable[Sequence[str]]) -> None:
        every = [[(safe(cell), cell) for cell in row] for row in (*self._unshown, *rows)]
        self._unshown = []
        for index, column in enumerate(zip(*every, strict=True)):
            self._widths[index] = max(self._widths[index], *(_width(text) for text, _ in column))
        lines = (
            GAP.join(
                _painted(text, cell) + " " * (width - _width(text))
                for (text, cell), width in zip(row, self._widths, strict=True)
            ).rstrip()
            for row in every
        )
        _write("".join(f"{self._indent}{line}\n" for line in lines))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A line on a terminal's standard error, which goes when the work is done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda text: status.update(Text(safe(text)))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _painted(text: str, source: str) -> str:
    if not (isinstance(source, Styled) and sys.stdout.isatty()) or os.environ.get("NO_COLOR"):
        return text
    console = _console()
    return console.get_style(source.style or "none").render(text) if console.color_system else text


@cache
def _console() -> "Console":
    from rich.console import Console

    return Console()


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()
