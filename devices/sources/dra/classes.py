"""Whether a DeviceClass selects a device.

Kubernetes' CEL has functions of its own that no Python library implements. Drivers' classes are
comparisons joined by `&&`, and those are read here. What any other term would say is unknown.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from devices.inventory.dra import DeviceClass, Offer
from devices.sources.dra.attributes import Scalar, scalar_of
from devices.text.redaction import REDACTED

_TEXT = r"""(?:"[^"\\]*"|'[^'\\]*')"""
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|&&|\|\||\S""")
_SUBJECT = rf"device\.(?:driver|attributes\[({_TEXT})\](?:\.(\w+)|\[({_TEXT})\]))"
_COMPARISON = re.compile(rf"{_SUBJECT}(?:(==|!=)({_TEXT}|-?\d{{1,19}}|true|false))?")
_GUARD = re.compile(rf"has\(({_SUBJECT})\)")


class Term(NamedTuple):
    domain: str  # empty if it tests the driver
    name: str
    equal: bool
    value: Scalar


def selects(device_class: DeviceClass, driver: str, offer: Offer) -> bool | None:
    """None if that depends on a term that cannot be read, or on a value that is not stored."""
    verdict: bool | None = True
    for selector in device_class.spec.selectors:
        for term in _terms(selector.cel.expression):
            if term is None:
                verdict = None
                continue
            found = scalar_of(offer, driver, term.domain, term.name) if term.domain else driver
            if REDACTED in str(found):
                verdict = None
            elif found is None or (found == term.value) != term.equal:
                return False
    return verdict


@lru_cache(maxsize=1024)
def _terms(expression: str) -> tuple[Term | None, ...]:
    parts = list(_conjuncts(expression))
    compared = tuple(part for part in parts if _COMPARISON.fullmatch(part))
    # A `has` adds nothing to a comparison of the same attribute.
    return tuple(
        _term(part)
        for part in parts
        if not (guard := _GUARD.fullmatch(part))
        or not any(re.split("[=!]=", each)[0] == guard[1] for each in compared)
    )


def _conjuncts(expression: str) -> Iterator[str]:
    """The operands of its outermost `&&`, without spaces; one empty text if it has no such form."""
    parts: list[list[str]] = [[]]
    depth = 0
    for token in _TOKEN.findall(expression):
        depth += (token in "([{") - (token in ")]}")
        if depth == 0 and token in ("||", "?", "/"):
            return iter([""])
        if depth == 0 and token == "&&":
            parts.append([])
        else:
            parts[-1].append(token)
    return map("".join, parts)


def _term(text: str) -> Term | None:
    match = _COMPARISON.fullmatch(text)
    if match is None:
        return None
    domain, name, quoted_name, operator, literal = match.groups("")
    value: Scalar = literal != "false"
    if literal not in ("", "true", "false"):
        value = literal[1:-1] if literal[0] in "\"'" else int(literal)
    return Term(domain[1:-1], name or quoted_name[1:-1], operator != "!=", value)
