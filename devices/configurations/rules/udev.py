"""The part of udev's rule language that Akri's udev handler accepts.

The handler fails on anything else, and says so only in its own log.
"""

import re

MATCHED = "ATTR{…}, ATTRS{…}, ENV{…}, DEVPATH, DRIVER(S), KERNEL(S), SUBSYSTEM(S) and TAG(S)"

_TERM = re.compile(r' *(\w{1,40})(\{[^}]*\})?( *)(==|!=|[-+:]?=)( *)"([^"]*)" *')
_WITH_KEY = {"ATTR", "ATTRS", "ENV"}
_PLAIN = {"DEVPATH"} | {
    field + plural for field in ("DRIVER", "KERNEL", "SUBSYSTEM", "TAG") for plural in ("", "S")
}
_NOT_IN_KEY = re.compile(r"[^A-Za-z0-9 $._*?\[\]|\\/-]")
_NOT_IN_VALUE = re.compile(r"[^A-Za-z0-9 $._*?\[\]|\\/:%{}-]")
_BROKEN_REGEX = re.compile(r"^[*?]|(?<!\\)\|[*?]|(?<!\\)\[[^\]]*$")


def rule_problem(rule: str) -> str:
    """Why Akri cannot use the rule, or nothing. It quotes no value, since one may be secret."""
    position = 0
    while term := _TERM.match(rule, position):
        if problem := _term_problem(*term.groups("")):
            return problem
        if term.end() == len(rule):
            return ""
        if rule[term.end()] != ",":
            return f"put a comma, or nothing, after the value of {term[1]}"
        position = term.end() + 1
    return f'at character {position + 1}, Akri expects a match such as KERNEL=="video[0-9]*"'


def _term_problem(field: str, key: str, before: str, operator: str, after: str, value: str) -> str:
    if field not in (_WITH_KEY if key else _PLAIN):
        if operator not in ("==", "!="):
            return f"Akri only matches devices, and fails on an assignment. Remove {field}"
        return f"Akri cannot match on {field}, only on {MATCHED}"
    if operator not in ("==", "!="):
        return f"Akri fails on an assignment. After {field}, write == or != in place of {operator}"
    if before or after:
        return f"remove the spaces around {operator} after {field}"
    if odd := _NOT_IN_KEY.search(key[1:-1]):
        return f"Akri does not accept {odd[0]!r} between the braces of {field}"
    if odd := _NOT_IN_VALUE.search(value):
        return f"Akri does not accept {odd[0]!r} in the value of {field}. Match it with ?"
    if _is_regex(field, operator) and _BROKEN_REGEX.search(value):
        return (
            f"Akri reads the value of {field} as a regular expression, and fails on this one. "
            "Write .* for any text, and close each ["
        )
    return ""


def _is_regex(field: str, operator: str) -> bool:
    """Akri leaves the others to libudev, which takes shell patterns."""
    by_libudev = {"ATTR", "SUBSYSTEM"}
    if operator == "==":
        by_libudev |= {"DEVPATH", "ENV", "KERNEL", "TAG"}
    return field not in by_libudev
