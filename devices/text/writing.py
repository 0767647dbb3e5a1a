"""YAML for people to read, keep in Git, and compare."""

import difflib
from typing import Any

import msgspec
import yaml


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Kubernetes' parser takes more for numbers and booleans than this one does: `1e5`, `y`.
        doubtful = text[:1].isdigit() or text.lower() in ("y", "n")
        style = "|" if "\n" in text else "'" if doubtful else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(*documents: Any) -> str:
    plain = msgspec.json.decode(msgspec.json.encode(documents))
    return yaml.dump_all(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)


def difference(before: Any, after: Any) -> str:
    """A unified diff of the two as YAML, without file names. None stands for nothing."""
    old, new = ([] if each is None else as_yaml(each).splitlines() for each in (before, after))
    return "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])


def is_storable(value: Any) -> bool:
    """Whether decoded YAML or JSON is free of NULs and lone surrogates, which escapes can give."""
    try:
        return rb"\u0000" not in msgspec.json.encode(value).replace(rb"\\", b"")
    except UnicodeError:
        return False
