"""Putting one person's edit of a form on top of another's."""

import re
from collections.abc import Collection, Mapping

Values = Mapping[str, str]


def merge(
    opened: Values, mine: Values, theirs: Values, by_line: Collection[str] = ()
) -> tuple[dict[str, str], list[str]]:
    """Mine where I changed what I opened, and else theirs. Also the names that we both changed.

    A field that is `by_line` has an entry on each line, and each entry is merged by its name.
    """
    merged, clashes = {}, []
    for name in {**theirs, **mine}:
        old, my, their = (_plain(each.get(name, "")) for each in (opened, mine, theirs))
        if my == old:
            merged[name] = theirs.get(name, "")
        elif their in (old, my):
            merged[name] = mine.get(name, "")
        elif name in by_line:
            lines, both = merge(_entries(old), _entries(my), _entries(their))
            merged[name] = "\n".join(filter(None, lines.values()))
            clashes += both
        else:
            merged[name] = mine.get(name, "")
            clashes.append(name)
    return merged, clashes


def _plain(text: str) -> str:
    """Browsers change line ends."""
    return text.replace("\r\n", "\n").strip()


def _entries(text: str) -> dict[str, str]:
    lines = filter(None, map(str.strip, text.split("\n")))
    return {re.split(r"[\s:=]", line)[0]: line for line in lines}
