"""Numbers and times as people read them."""

from collections.abc import Iterable

from devices.inventory.quantity import format_cpu_list

TIME_UNITS = [(86400, "d"), (3600, "h"), (60, "min"), (1, "s")]
BYTE_UNITS = [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")]


def duration(seconds: float) -> str:
    size, unit = next((pair for pair in TIME_UNITS if seconds >= pair[0]), TIME_UNITS[-1])
    return f"{int(seconds // size)} {unit}"


def relative(seconds_ago: float) -> str:
    if abs(seconds_ago) < 5:
        return "just now"
    span = duration(abs(seconds_ago))
    return f"{span} ago" if seconds_ago > 0 else f"in {span}"


def byte_size(count: int | None) -> str:
    if count is None:
        return "unknown"
    size, unit = next((pair for pair in BYTE_UNITS if count >= pair[0]), (1, "B"))
    return f"{count / size:.1f}".removesuffix(".0") + f" {unit}"


def ranges(ids: Iterable[int]) -> str:
    """`0-2, 8`: a CPU list that can wrap."""
    return format_cpu_list(ids).replace(",", ", ")


def shorten(name: str) -> str:
    """At most 14 characters, from both ends: UUIDs differ at the start, and replicas at the end."""
    return name if len(name) <= 14 else f"{name[:8]}…{name[-5:]}"


def gpus(amount: float) -> str:
    return f"{amount:,.{2 if amount < 100 else 1}f}".rstrip("0").removesuffix(".")
