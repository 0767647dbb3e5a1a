"""Amounts and lists in plain English."""

from collections.abc import Iterable, Sequence

from devices.inventory.quantity import is_memory

_BINARY = (("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10))


def listing(items: Sequence[object], word: str = "and", most: int = 100) -> str:
    names = [str(item) for item in items[:most]]
    if len(items) > most:
        names.append(f"{len(items) - most} more")
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def sentence(clause: str) -> str:
    """With a full stop, and a capital unless it starts with a name."""
    named = not clause.startswith(("the ", "a "))
    return f"{clause if named else clause[0].upper() + clause[1:]}."


def size(resource: str, amount: float) -> str:
    """`3` or `1.5Gi`, rounded down so that too little never reads as enough."""
    if is_memory(resource) or resource == "ephemeral-storage":
        for suffix, unit in _BINARY:
            if amount >= unit:
                return f"{amount * 100 // unit / 100:g}{suffix}"
    return f"{amount:.3f}".rstrip("0").rstrip(".")


def portion(resource: str, amount: float) -> str:
    """`2 CPUs`, `8Gi of memory` or `4 example.com/gpu`."""
    if resource == "cpu":
        return f"{size(resource, amount)} CPU{'' if amount == 1 else 's'}"
    if resource == "pods":
        return "one place"
    is_count = "/" in resource
    return f"{size(resource, amount)} {'' if is_count else 'of '}{resource}"


def numa_names(ids: Sequence[int]) -> str:
    return f"node{'s' if len(ids) > 1 else ''} {listing(ids)}"


def numa_count(width: int) -> str:
    return "one NUMA node" if width == 1 else f"{width} NUMA nodes"


def few(items: Iterable[object], most: int = 5) -> str:
    """`a`, `a and b`, or `a, b, c, d, e and 3 more`."""
    return listing(list(items), most=most)


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
