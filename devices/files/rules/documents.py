"""The documents that a file can hold. Their docstrings are the JSON Schema's descriptions."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, Literal, get_args

import msgspec
from msgspec import UNSET, UnsetType

from devices.bindings.rules.intent import Draft, Intent
from devices.errors import Invalid
from devices.inventory.base import Value
from devices.inventory.slots import DeviceSource
from devices.text import documents
from devices.text.documents import decoded, load_documents
from devices.text.wording import listing
from devices.text.writing import is_storable

MAX_BYTES = 64 << 20  # of all files together
PARSED_AT_ONCE = 100_000  # characters
JSON_GROWTH = 3  # Quotes and escapes can make JSON this much longer than the same YAML.


class _Part(Value, frozen=True, forbid_unknown_fields=True):
    pass


class _Document(_Part, frozen=True, tag=True, tag_field="kind"):
    pass


class Namespace(_Part, frozen=True, order=True):
    cluster: str
    name: str


class Team(_Document, frozen=True):
    """All of a team: a namespace or limit that is left out is taken from it."""

    name: str
    parent: str | None = None
    mode: Literal["off", "warn", "enforce"] = "enforce"
    namespaces: tuple[Namespace, ...] = ()
    limits: dict[str, int] = {}


class Grant(_Document, frozen=True):
    """A role for a `user` or a `group`. With no `cluster` and no `team`, it holds everywhere."""

    role: Literal["viewer", "operator", "administrator"]
    user: str = ""
    group: str = ""
    cluster: str = ""
    namespace: str = ""
    team: str = ""


class Rate(_Document, frozen=True):
    """The price of a GPU's hour. `since` is a date or time, in UTC unless it has an offset."""

    model: str
    per_hour: str | float
    since: str


class Prometheus(_Part, frozen=True):
    """Its credential is never in a file. A stored one is kept while `url` stays the same."""

    url: str
    labels: dict[str, str] = {}
    ca_certificate: str = ""


class ClusterSettings(_Document, frozen=True):
    """Of a cluster that exists. What is left out stays. Writes can only be turned off."""

    name: str
    paused: bool | UnsetType = UNSET
    allow_writes: bool | UnsetType = UNSET
    auto_repair: bool | UnsetType = UNSET
    prometheus: Prometheus | UnsetType | None = UNSET


class DeviceAlias(_Document, frozen=True):
    """Names a device that is present by `device`, or any by `source` and `key`."""

    cluster: str
    source: DeviceSource | None = None
    key: str = ""
    device: str = ""
    node: str = ""
    alias: str | None = None  # None leaves it as it is
    note: str | None = None


class DeviceBinding(Draft, frozen=True, tag=True, tag_field="kind", forbid_unknown_fields=True):
    """An export adds `saved`, which restores the binding without its devices or its workload."""

    saved: Intent | None = None


Document = ClusterSettings | Team | Grant | Rate | DeviceBinding | DeviceAlias
KINDS: dict[str, type[Document]] = {shape.__name__: shape for shape in get_args(Document)}
_CHOICES = {
    "mode": get_args(Team.__annotations__["mode"]),
    "role": get_args(Grant.__annotations__["role"]),
}
_WHOLE = re.compile(r" *[0-9]{1,18} *")


def schema() -> str:
    """For editors. frontend/static/files.schema.json is a copy."""
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Slotboard files"}
    return json.dumps(head | msgspec.json.schema(Document), indent=1) + "\n"


def documents_in(source: str | bytes) -> Iterator[Any]:
    """An export can be far larger than other YAML, so it is parsed a few documents at a time."""
    text, start, expanded = decoded(source), 0, 0
    while start < len(text):
        end = _end_of_part(text, start)
        try:
            loaded = load_documents(text[start:end])
        except Invalid:  # Again, so that the error counts its line from the top of the file.
            loaded = load_documents("\n" * text.count("\n", 0, start) + text[start:end])
        expanded += len(json.dumps(loaded, ensure_ascii=False))
        # Each part has its own limit on aliases, which many parts would multiply.
        if expanded > documents.MAX_BYTES + JSON_GROWTH * len(text):
            raise Invalid("The import is larger than the limit, with YAML's aliases written out.")
        yield from (each for one in loaded for each in (one if isinstance(one, list) else [one]))
        start = end


def _end_of_part(text: str, start: int) -> int:
    """A large document is a part by itself, so that no other counts towards its limits.

    A part with fewer characters than the limit on values cannot reach either limit.
    """
    end = text.find("\n---", start + PARSED_AT_ONCE) + 1 or len(text)
    if end - start > documents.MAX_VALUES and text[start] != "%":  # `%YAML` belongs to the next.
        return text.rfind("\n---", start, end - 1) + 1 or end
    return end


def parsed(raw: Any) -> Document:
    """Raises Invalid."""
    if not is_storable(raw):
        raise Invalid("It contains a NUL, or is not valid Unicode.")
    if not isinstance(raw, dict):
        raise Invalid("Expected `object`, with a `kind`.")
    typed = raw.get("kind")
    if not (kind := next((k for k in KINDS if k.lower() == str(typed).strip().lower()), "")):
        lack = "It has no `kind`" if typed is None else f"There is no kind {str(typed)[:60]}"
        raise Invalid(f"{lack}. Use {listing(list(KINDS), 'or')}.")
    try:
        return msgspec.convert(_as_meant(raw | {"kind": kind}), KINDS[kind])
    except msgspec.ValidationError as error:
        said = str(error).replace("$.", "")
        raise Invalid(f"{said}. {_advice(said, KINDS[kind])}".rstrip()) from None


def _as_meant(raw: dict[str, Any]) -> dict[str, Any]:
    """Allows for YAML's quirks, and for the habits of Kubernetes' manifests."""
    if raw.get("mode") is False:  # YAML reads a bare `off` as a boolean.
        raw["mode"] = "off"
    for field in _CHOICES:
        if isinstance(raw.get(field), str):
            raw[field] = raw[field].strip().lower()
    for field in ("namespaces", "limits"):
        if raw["kind"] == "Team" and raw.get(field, ()) is None:  # Its last entry was deleted.
            del raw[field]
    if isinstance(limits := raw.get("limits"), dict):
        raw["limits"] = {
            name: int(limit) if isinstance(limit, str) and _WHOLE.fullmatch(limit) else limit
            for name, limit in limits.items()
        }
    return raw


def _advice(said: str, shape: type[Document]) -> str:
    """What to write instead, for msgspec's message."""
    place = said.partition(" - at ")[2].strip("`")
    if (unknown := re.search(r"unknown field `(.*?)`", said)) and not place:
        fields = [name for name in shape.__struct_fields__ if name != "saved"]
        near = get_close_matches(unknown[1][:60].lower(), fields, 1)
        return f"Did you mean `{near[0]}`?" if near else f"It takes {listing(fields)}."
    if place in _CHOICES:
        return f"Use {listing(list(_CHOICES[place]), 'or')}."
    if place.startswith("namespaces") and "Expected `str" not in said:
        return "Write a list such as [{cluster: lab, name: vision}]."
    if place.startswith("limits"):
        return "Write whole numbers, such as {nvidia.com/gpu: 8}."
    return "Put it in quotes." if re.match(r"Expected `str.*got `(int|float|bool)`", said) else ""
