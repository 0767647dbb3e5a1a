"""Kubernetes quantities, such as `500m`, `1k` and `4Gi`, and Linux CPU lists."""

import math
import re
from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache

MAX_CPU_ID = 65_535

_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40}))(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Fraction:
    """The exact value of a quantity. Raises ValueError."""
    match = _QUANTITY.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"{text[:60]!r} is not a quantity such as 2, 500m or 4Gi")
    number, exponent, suffix = match.groups()
    if suffix in _BINARY:
        return Fraction(number) * (1 << _BINARY[suffix])
    return Fraction(number) * Fraction(10) ** _DECIMAL.get(suffix, int(exponent or 0))


@lru_cache(maxsize=4096)
def amount(resource: str, text: str) -> int:
    """A quantity as Kubernetes counts it: millicores for cpu, else whole units, rounded up."""
    return math.ceil(parse_quantity(text) * (1000 if resource == "cpu" else 1))


def amounts(quantities: dict[str, str]) -> dict[str, int]:
    return {resource: amount(resource, text) for resource, text in quantities.items()}


def is_extended(resource: str) -> bool:
    """Whether a resource is named by a vendor (`nvidia.com/gpu`), not by Kubernetes."""
    return "/" in resource and "kubernetes.io/" not in resource


def parse_cpu_list(text: str) -> tuple[int, ...]:
    """`0-2,8` as sorted ids. Raises ValueError."""
    ids: set[int] = set()
    for part in filter(None, map(str.strip, text.split(","))):
        first, dash, last = part.partition("-")
        low, high = int(first), int(last if dash else first)
        if not low <= high <= MAX_CPU_ID:
            raise ValueError(f"{part!r} is not a range of CPU ids")
        ids.update(range(low, high + 1))
    return tuple(sorted(ids))


def format_cpu_list(ids: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for cpu in sorted(ids):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)


def is_memory(resource: str) -> bool:
    return resource == "memory" or resource.startswith("hugepages-")
