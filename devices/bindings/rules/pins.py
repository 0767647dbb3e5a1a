"""How a claim names one DRA device. Selectors cannot see a device's name, only its attributes."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence

from devices.bindings.rules.fields import Json
from devices.bindings.rules.intent import MARK, Choice, Intent, Pin
from devices.inventory.dra import GROUP, DeviceClass, Offer
from devices.sources.dra.attributes import scalar_of
from devices.sources.dra.selectors import is_of_class
from devices.text.redaction import REDACTED

# Parts of attributes' names, the most lasting first. A NIC's driver reads its MAC address from the
# host's interface, which is gone while a pod has it.
IDENTIFYING = ("uuid", "serial", "pcibusid", "pciaddress", "mac", "index", "minor", "name")
# These may set a device apart today, and not tomorrow.
PASSING = ("state", "health", "mtu", "version", "ipv4", "ipv6", "vfs")


def pin_for(
    offer: Offer, driver: str, rivals: Sequence[Mapping[str, str]], classes: Sequence[DeviceClass]
) -> Pin:
    """`rivals` are the properties of the driver's other devices on its nodes. Raises ValueError."""
    found = next(_unique(offer, driver, rivals), None)
    if found is None:
        raise ValueError(f"no attribute tells it from the other {driver} devices beside it")
    verdicts = {each.metadata.name: is_of_class(each, driver, offer) for each in classes}
    usable = [name for name, verdict in verdicts.items() if verdict is not False]
    if not usable:
        raise ValueError("no DeviceClass selects it")
    chosen = min(usable, key=lambda name: (not verdicts[name], name != driver, name))
    return Pin(chosen, *found, class_is_certain=bool(verdicts[chosen]))


def _unique(
    offer: Offer, driver: str, rivals: Sequence[Mapping[str, str]]
) -> Iterator[tuple[str, str]]:
    for attribute in sorted(offer.attributes, key=_preference):
        domain, _, name = attribute.rpartition("/")
        value = scalar_of(offer, driver, domain or driver, name)
        if value in (None, "") or isinstance(value, bool) or REDACTED in str(value):
            continue
        if not name.lower().endswith(PASSING) and all(
            rival.get(attribute) != str(value) for rival in rivals
        ):
            yield attribute, _expression(driver, domain or driver, name, value)


def _preference(attribute: str) -> tuple[list[bool], int, str]:
    name = attribute.rpartition("/")[2].lower()
    return [part not in name for part in IDENTIFYING], len(name), attribute


def _expression(driver: str, domain: str, name: str, value: object) -> str:
    """Reading an attribute that a device lacks fails the pod's scheduling, so it looks first."""
    driver, domain, name, value = (
        json.dumps(each, ensure_ascii=False) for each in (driver, domain, name, value)
    )
    attributes = f"device.attributes[{domain}]"
    return f"device.driver == {driver} && {name} in {attributes} && {attributes}[{name}] == {value}"


def selects_only(choice: Choice) -> bool:
    """Whether its pin is one that `pin_for` could have made from its properties."""
    if choice.pin is None or not (text := choice.properties.get(choice.pin.attribute)):
        return False
    domain, _, name = choice.pin.attribute.rpartition("/")
    values = [text, *([int(text)] if re.fullmatch(r"-?[0-9]{1,19}", text) else [])]
    driver = choice.resource
    return choice.pin.expression in (_expression(driver, domain or driver, name, v) for v in values)


def owner_label(binding: str) -> dict[str, str]:
    return {MARK: _digest(binding)}


def template_name(intent: Intent, pin: Pin) -> str:
    """A template cannot be changed, so its name follows its content."""
    return f"slotboard-{_digest(intent.name, pin.device_class, pin.expression)}"


def templates(intent: Intent, namespace: str, version: str) -> list[Json]:
    def template(pin: Pin) -> Json:
        selectors = [{"cel": {"expression": pin.expression}}]
        wanted: Json = {"deviceClassName": pin.device_class, "selectors": selectors}
        request = {"name": "device"} | (wanted if version == "v1beta1" else {"exactly": wanted})
        named = {"name": template_name(intent, pin), "namespace": namespace}
        return {
            "apiVersion": f"{GROUP}/{version}",
            "kind": "ResourceClaimTemplate",
            "metadata": named | {"labels": owner_label(intent.name)},
            "spec": {"spec": {"devices": {"requests": [request]}}},
        }

    return [template(pin) for pin in intent.pins]


def _digest(*parts: str) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).hexdigest()
