"""The pods that a fault hit. Their names are stored apart, and told only to who may see them."""

from collections.abc import Callable, Iterable
from typing import Any

from devices.text.wording import few

Victim = dict[str, Any]
_NAMES = dict.fromkeys(("namespace", "pod", "workload", "team", "ending"))


def masked(victims: Iterable[Victim], sees: Callable[[str], bool]) -> list[Victim]:
    return [
        each | {"hidden": False} if sees(each["namespace"]) else each | _NAMES | {"hidden": True}
        for each in victims
    ]


def in_words(victims: list[Victim]) -> str:
    """A sentence to follow the finding's message, or nothing."""
    names = {_named(each): None for each in victims if not each["hidden"]}
    if any(each["hidden"] for each in victims):
        names["pods of other teams"] = None
    return f" It hit {few(names, 4)}." if names else ""


def _named(victim: Victim) -> str:
    kind, _, name = (victim["workload"] or f"Pod/{victim['pod']}").partition("/")
    team = f" of team {victim['team']}" if victim["team"] else ""
    return f"{'pod' if kind == 'Pod' else kind} {victim['namespace']}/{name}{team}"
