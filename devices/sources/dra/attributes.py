"""A device's typed attributes and capacities. One that cannot be read spoils only itself."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from msgspec.structs import replace

from devices.inventory.dra import Offer, ResourceSlice
from devices.inventory.quantity import parse_quantity
from devices.inventory.report import MAX_NUMA_ID
from devices.text.redaction import redact_properties

Scalar = str | int | bool

TYPES = {"string": str, "version": str, "int": int, "bool": bool}
NUMA_NAMES = ("numanode", "numanodeid", "numa")  # in any driver's domain
STANDARD_NUMA = "resource.kubernetes.io/numaNode"


def values_of(attribute: Any) -> list[Scalar]:
    """Its one value, or those of a list type such as `ints`. Raises ValueError."""
    if not isinstance(attribute, dict) or len(attribute) != 1:
        raise ValueError("it does not have exactly one value")
    ((kind, value),) = attribute.items()
    expected = TYPES.get(kind.removesuffix("s"))
    if expected is None:
        raise ValueError(f"its type, {kind[:40]}, is unknown")
    values = value if kind.endswith("s") and isinstance(value, list) else [value]
    if any(type(each) is not expected for each in values):
        raise ValueError(f"it is not a valid {kind}")
    return values


def scalar_of(offer: Offer, driver: str, domain: str, name: str) -> Scalar | None:
    """As a selector would find it: a name without a domain is in the driver's."""
    found = offer.attributes.get(f"{domain}/{name}")
    if found is None and domain == driver:
        found = offer.attributes.get(name)
    if isinstance(found, dict) and found.keys() <= {"string", "int", "bool"}:
        return next(iter(_readable(found)), None)
    return None


def properties_of(offer: Offer) -> dict[str, str]:
    return {name: _text(attribute) for name, attribute in offer.attributes.items()}


def numa_nodes_of(offer: Offer) -> tuple[int, ...]:
    """Only what the driver states. In a list the physical node is first; -1 means none."""
    names = [name for name in offer.attributes if name.rpartition("/")[2].lower() in NUMA_NAMES]
    for name in sorted(names, key=lambda name: name != STANDARD_NUMA):
        for value in _readable(offer.attributes[name])[:1]:
            if type(value) is int and 0 <= value <= MAX_NUMA_ID:
                return (value,)
    return ()


def quantity_of(value: Any) -> Fraction | None:
    try:
        return parse_quantity(str(value))
    except ValueError:
        return None


def faults_of(offer: Offer) -> Iterator[str]:
    for name, attribute in offer.attributes.items():
        try:
            values_of(attribute)
        except ValueError as error:
            yield f"Attribute {name} cannot be read: {error}."
    for name, amount in offer.capacity.items():
        if quantity_of(amount.value) is None:
            yield f"Capacity {name} is not a quantity."


def slice_problems(whole: ResourceSlice) -> list[str]:
    return [f"{each.name}: {why}" for each in whole.spec.devices or () for why in faults_of(each)]


def normalised(whole: ResourceSlice) -> ResourceSlice:
    """In v1's shape, and without credentials."""
    flat = (replace(o.basic, name=o.name) if o.basic else o for o in whole.spec.devices or ())
    return replace(whole, spec=replace(whole.spec, devices=tuple(map(_redacted, flat))))


def _redacted(offer: Offer) -> Offer:
    texts = {
        name: attribute["string"]
        for name, attribute in offer.attributes.items()
        if isinstance(attribute, dict) and isinstance(attribute.get("string"), str)
    }
    safe = {name: {"string": text} for name, text in redact_properties(texts).items()}
    return replace(offer, attributes=offer.attributes | safe)


def _readable(attribute: Any) -> list[Scalar]:
    try:
        return values_of(attribute)
    except ValueError:
        return []


def _text(attribute: Any) -> str:
    try:
        values = values_of(attribute)
    except ValueError as error:
        return f"unknown ({error})"
    return ", ".join(str(each).lower() if isinstance(each, bool) else str(each) for each in values)
