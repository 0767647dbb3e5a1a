"""YAML for people to read, keep in Git, and compare."""

import difflib
import re
from typing import Any

import msgspec
import yaml

# libyaml would write an emoji as an escape, and may add a `...` line after text of several lines.
_UNFIT_FOR_LIBYAML = re.compile(rb"[\xf0-\xf4]|\\n")
# YAML takes these for line breaks, and folds them away unless they are escaped.
_OTHER_BREAKS = re.compile("[\x85\u2028\u2029]")


def _represent_text(dumper: yaml.representer.BaseRepresenter, text: str) -> yaml.ScalarNode:
    # Kubernetes' parser takes more for numbers and booleans than this one does: `1e5`, `y`.
    doubtful = text[:1].isdigit() or text.lower() in ("y", "n")
    style = "|" if "\n" in text else "'" if doubtful else None
    if not text.isascii() and _OTHER_BREAKS.search(text):
        style = '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


class _Dumper(yaml.SafeDumper):
    pass


class _FastDumper(yaml.CSafeDumper):
    """Seven times as fast, which a long export needs."""


_Dumper.add_representer(str, _represent_text)
_FastDumper.add_representer(str, _represent_text)


def as_yaml(*documents: Any) -> str:
    encoded = msgspec.json.encode(documents)
    plain = msgspec.json.decode(encoded)  # shares nothing, so that no anchors are written
    dumper = _Dumper if _UNFIT_FOR_LIBYAML.search(encoded) else _FastDumper
    return yaml.dump_all(plain, Dumper=dumper, sort_keys=False, allow_unicode=True, width=1 << 20)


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
