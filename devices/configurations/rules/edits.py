"""Editing an Akri Configuration without losing what the editor could not see."""

import hashlib
import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import msgspec

from devices.configurations.rules.udev import rule_problem
from devices.configurations.rules.unredaction import restore_text
from devices.errors import Invalid
from devices.inventory.akri import MAX_CAPACITY, Configuration
from devices.inventory.base import Value
from devices.sources.akri import redact_configuration
from devices.text.documents import load_documents
from devices.text.redaction import REDACTED, redact_properties
from devices.text.writing import is_storable

Json = dict[str, Any]

MAX_DETAILS = 65_536
MAX_LINES = 1000
MAX_PROPERTIES = 200
# It is followed by a hash and a slot's number in resource names and device ids, of 63 at most.
NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,49}[a-z0-9])?")
PROPERTY = re.compile(r"[-._A-Za-z][-._A-Za-z0-9]{0,252}")
ONVIF_FILTERS = ("ipAddresses", "macAddresses", "scopes", "uuids")
UDEV_PERMISSIONS = ("r", "w", "m", "rw", "rm", "wm", "rwm")
# The API server drops a field that its schema lacks, and the credential with it.
CREDENTIAL_FIELDS = {
    "": ("name", "value", "valueFrom"),
    "valueFrom": ("secretKeyRef", "configMapKeyRef"),
    **dict.fromkeys(("secretKeyRef", "configMapKeyRef"), ("name", "key", "namespace", "optional")),
}


class Edit(Value, frozen=True):
    """The fields that can be edited. None leaves one as it is."""

    handler: str | None = None
    discovery_details: str | None = None
    discovery_properties: list[Json] | None = None
    capacity: int | None = None
    broker_properties: dict[str, str] | None = None


def redacted(whole: Json) -> Configuration:
    try:
        return redact_configuration(msgspec.convert(whole, Configuration))
    except msgspec.ValidationError as error:
        raise Invalid(f"The Configuration cannot be read: {error}.") from None


def editable(configuration: Configuration) -> Edit:
    spec, handler = configuration.spec, configuration.spec.discovery_handler
    properties = list(handler.discovery_properties or ())
    broker = dict(sorted((spec.broker_properties or {}).items()))
    return Edit(handler.name, handler.discovery_details, properties, spec.capacity, broker)


def version_of(configuration: Configuration) -> str:
    """Of a redacted one. Its resourceVersion would not do: each agent's finalizer changes that."""
    content = msgspec.json.encode([configuration.metadata.uid, configuration.spec], order="sorted")
    return hashlib.sha256(content).hexdigest()[:20]


def edited(live: Json, edit: Edit) -> Json:
    """A copy with the edit made, and all else as it was. Raises Invalid, by field."""
    whole = deepcopy(live)
    spec = whole.setdefault("spec", {})
    handler = spec.setdefault("discoveryHandler", {})
    problems: dict[str, str] = {}
    for field, holder, key, merge in (
        ("handler", handler, "name", _handler),
        ("discovery_details", handler, "discoveryDetails", _details),
        ("discovery_properties", handler, "discoveryProperties", _discovery_properties),
        ("capacity", spec, "capacity", _capacity),
        ("broker_properties", spec, "brokerProperties", _broker_properties),
    ):
        try:
            if (typed := getattr(edit, field)) is not None:
                if not is_storable(typed):
                    raise ValueError("It contains a NUL, or is not valid Unicode.")
                value = merge(typed, holder.get(key))
                if value or holder.get(key):
                    holder[key] = value
        except ValueError as error:
            problems[field] = str(error)
    if not problems and handler != live.get("spec", {}).get("discoveryHandler"):
        details = handler.setdefault("discoveryDetails", "")
        if why := next(_details_problems(handler.get("name", ""), details), ""):
            problems["discovery_details"] = why
    if problems:
        raise Invalid(fields=problems)
    return whole


def _handler(typed: str, _: Any) -> str:
    if not PROPERTY.fullmatch(typed):
        raise ValueError("Name a discovery handler, such as udev, onvif or opcua.")
    return typed


def _capacity(typed: int, _: Any) -> int:
    if not 1 <= typed <= MAX_CAPACITY:
        raise ValueError(f"Give a number from 1 to {MAX_CAPACITY:,}.")
    return typed


def _details(typed: str, live: str | None) -> str:
    if len(typed) > MAX_DETAILS or typed.removesuffix("\n").count("\n") >= MAX_LINES:
        raise ValueError(f"Use at most {MAX_DETAILS:,} characters in {MAX_LINES:,} lines.")
    before = live or ""
    text = restore_text(typed.removeprefix("\ufeff").replace("\r\n", "\n"), before)
    # A form that drops the last newline must not make Akri start its discovery afresh.
    return before if text.strip() == before.strip() else text


def _broker_properties(typed: dict[str, str], live: dict[str, str] | None) -> dict[str, str]:
    _check_names(list(typed))
    before = live or {}
    shown = redact_properties(before)
    for name, value in typed.items():
        if REDACTED in value and value != shown.get(name):
            raise ValueError(
                f"{name} was changed, but still has {REDACTED}. Type its secret again."
            )
    return {name: before[name] if shown.get(name) == v else v for name, v in typed.items()}


def _discovery_properties(typed: list[Json], live: list[Json] | None) -> list[Json]:
    _check_names([entry.get("name", "") for entry in typed])
    before = {entry.get("name"): entry for entry in live or ()}
    merged = []
    for entry in typed:
        name, value, source = entry["name"], entry.get("value"), entry.get("valueFrom")
        if not isinstance(value, str | None) or not isinstance(source, dict | None):
            raise ValueError(f"For {name}, `value` must be quoted text and `valueFrom` a mapping.")
        if entry not in (live or ()):
            _check_fields(name, entry)
            if value is None and not source:
                raise ValueError(f"Give {name} a `value` or a `valueFrom`.")
        if value and source:
            raise ValueError(f"Give {name} either a `value` or a `valueFrom`.")
        if value == REDACTED and before.get(name, {}).get("value"):
            entry = entry | {"value": before[name]["value"]}
        elif REDACTED in (value or ""):
            raise ValueError(f"{name} has {REDACTED}, but no such secret is stored. Type it again.")
        merged.append(entry)
    return merged


def _check_fields(name: str, holder: Json, within: str = "") -> None:
    known = CREDENTIAL_FIELDS[within]
    if holder.keys() - set(known):  # It is not quoted: `value:secret`, with no space, is a key.
        place = f"`{within}` of {name}" if within else name
        raise ValueError(f"{place} has a field that Akri does not know. Use {', '.join(known)}.")
    for key, below in holder.items():
        if key in CREDENTIAL_FIELDS and isinstance(below, dict):
            _check_fields(name, below, key)


def _check_names(names: list[Any]) -> None:
    if len(names) > MAX_PROPERTIES:
        raise ValueError(f"Give at most {MAX_PROPERTIES} properties.")
    for name in names:
        if not isinstance(name, str) or not PROPERTY.fullmatch(name):
            raise ValueError(f"{str(name)[:60]!r} is not a name: use letters, digits and `_-.`.")
        if names.count(name) > 1:
            raise ValueError(f"{name} is given twice.")


def _details_problems(handler: str, text: str) -> Iterator[str]:
    """To the API server this is a string, so a mistake would show only in an agent's log."""
    if handler not in ("udev", "onvif", "opcua", "debugEcho"):
        return
    try:
        details, *more = load_documents(text) or [{}]
    except Invalid as refusal:
        yield refusal.detail
        return
    if more or not isinstance(details, dict):
        yield "This must be one YAML mapping."
    elif handler == "udev" and not _is_texts(details.get("udevRules")):
        yield 'udev needs `udevRules`, a list such as `- KERNEL=="video[0-9]*"`.'
    elif handler == "udev":
        for number, rule in enumerate(details["udevRules"], 1):
            if problem := rule_problem(rule):
                yield f"udev rule {number}: {problem}."
        if details.get("permissions", "rwm") not in UDEV_PERMISSIONS:
            yield f"`permissions` is one of {', '.join(UDEV_PERMISSIONS)}."
        if not isinstance(details.get("groupRecursive", False), bool):
            yield "`groupRecursive` is true or false."
    elif handler == "debugEcho" and not _is_texts(details.get("descriptions")):
        yield "debugEcho needs `descriptions`, a list."
    elif handler == "opcua" and not isinstance(details.get("opcuaDiscoveryMethod"), dict):
        yield "OPC UA needs `opcuaDiscoveryMethod`, with `standard` and its `discoveryUrls`."
    else:
        for name in (*ONVIF_FILTERS, "applicationNames"):
            if details.get(name) is not None and not _is_filter(details[name]):
                yield f"`{name}` needs an `action`, Include or Exclude, and a list of `items`."


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_filter(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and value.get("action", "Include") in ("Include", "Exclude")
        and isinstance(value.get("items", []), list)
    )
