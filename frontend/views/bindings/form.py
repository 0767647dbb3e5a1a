"""The binding form: its fields, and the devices that it offers for each role."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms

from devices.access import Viewer
from devices.bindings.rules.intent import MAX_ROLES, Choice, Draft, Reference, Target
from devices.configurations.queries.listings import CONFIGURATIONS
from devices.core.filters import MAX_TEXT
from devices.core.listing import Params
from devices.core.reading import Reading
from devices.errors import Ambiguous, Invalid
from devices.fleet.queries.devices import DEVICES, Device
from frontend.forms import VersionedForm

DEVICES_OFFERED = 8
CONFIGURATIONS_OFFERED = 3
ANY_OF = "any-of:"  # starts the value of an option that is a Configuration
ROLE = "role "  # starts the name of a role among the values that are merged
TELLING = ("SERIAL", "DEVNODE", "IP_ADDRESS", "DISCOVERY_URL", "DEVPATH", "DESCRIPTION")


@dataclass(frozen=True)
class Option:
    value: str
    title: str
    detail: str = ""
    device: Device | None = None


def value_of(choice: Choice) -> str:
    return choice.device_id or ANY_OF + choice.name


def reference_of(value: str) -> Reference:
    if value.startswith(ANY_OF):
        return Reference(configuration=value.removeprefix(ANY_OF))
    return Reference(value)


def _device_option(device: Device) -> Option:
    telling = (value for end in TELLING for key, value in device.properties.items() if end in key)
    details = [device.name if device.alias else "", *telling]
    detail = " · ".join(filter(None, details[:3])) or device.resource
    return Option(device.id, device.alias or device.name, detail, device)


def _configuration_option(name: str) -> Option:
    return Option(ANY_OF + name, f"Any device of {name}", "For fleets: each node uses its own")


class Picker:
    """The options for the roles of one form. Equal searches are made once."""

    def __init__(self, viewer: Viewer, cluster: str, bound: tuple[Choice, ...] = ()) -> None:
        self._viewer, self._cluster, self._bound = viewer, cluster, bound
        self._found: dict[str, tuple[list[Option], bool]] = {}

    def offer(self, words: str, chosen: str) -> dict[str, Any]:
        """The matches, and the chosen one whether it matches or not."""
        if words not in self._found:
            self._found[words] = self._search({"cluster": self._cluster, "q": words})
        found, more = self._found[words]
        kept = [] if not chosen or any(each.value == chosen for each in found) else [chosen]
        return {"options": [*map(self._option, kept), *found], "more": more, "none": not found}

    def _search(self, params: Params) -> tuple[list[Option], bool]:
        try:
            devices = DEVICES.page(self._viewer, params, limit=DEVICES_OFFERED)
            configurations = CONFIGURATIONS.matching(Reading(self._viewer), params).order_by("name")
        except Invalid:  # too many words
            return [], False
        names = configurations.values_list("name", flat=True).distinct()[:CONFIGURATIONS_OFFERED]
        options = [*map(_device_option, devices.results), *map(_configuration_option, names)]
        return options, devices.next is not None

    def _option(self, value: str) -> Option:
        if name := reference_of(value).configuration:
            return _configuration_option(name)
        for device in DEVICES.among(self._viewer, [value]):
            return _device_option(device)
        name = next((each.name for each in self._bound if each.device_id == value), "A device")
        return Option(value, name, "It no longer exists")


class BindingForm(VersionedForm):
    """Row N has the fields `role-N`, `search-N` and `choice-N`."""

    name = forms.CharField(max_length=253)
    container = forms.CharField(required=False, widget=forms.Select)
    node_selector = forms.CharField(
        required=False,
        help_text="Labels, as for kubectl: robot-model=rover, site in (dock,yard), !spot",
    )
    reason = forms.CharField(required=False, max_length=500, help_text="For the audit log.")

    def __init__(self, data: Mapping[str, str], containers: list[str]) -> None:
        super().__init__(data)
        if (typed := data.get("container", "")) and typed not in containers:
            containers = [*containers, typed]
        self.fields["container"].widget.choices = [(name, name) for name in containers]
        self.fields["node_selector"].widget.attrs |= {"autocomplete": "off", "class": "mono"}
        self.numbers = [n for n in range(MAX_ROLES) if f"role-{n}" in data]
        for n in self.numbers:
            self.fields[f"role-{n}"] = forms.CharField(label="Role", required=False)
            self.fields[f"search-{n}"] = forms.CharField(required=False, max_length=MAX_TEXT)
            self.fields[f"choice-{n}"] = forms.CharField(required=False, max_length=MAX_TEXT)

    @cached_property
    def typed(self) -> dict[str, str]:
        """Every field, with those that are in error empty."""
        self.is_valid()
        return dict.fromkeys(self.fields, "") | self.cleaned_data

    @classmethod
    def opened_with(cls, data: Mapping[str, str]) -> str:
        return json.dumps(cls(data, [])._values(data))

    def _values(self, data: Mapping[str, Any]) -> dict[str, str]:
        """Roles go by name, as a row's number differs from one page to the next."""
        rows = ((data.get(f"role-{n}", ""), data.get(f"choice-{n}")) for n in range(MAX_ROLES))
        roles = {ROLE + role.strip(): choice for role, choice in rows if role.strip() and choice}
        return {name: data.get(name, "") for name in ("container", "node_selector")} | roles

    def _data(self, values: dict[str, str]) -> dict[str, str]:
        data = {name: value for name, value in values.items() if not name.startswith(ROLE)}
        rows = {self.typed[f"role-{n}"]: n for n in self.numbers}
        unused = (n for n in range(MAX_ROLES) if n not in self.numbers)
        for name in sorted(values.keys() - data.keys()):
            role = name.removeprefix(ROLE)
            if (n := rows[role] if role in rows else next(unused, None)) is not None:
                data |= {f"role-{n}": role, f"choice-{n}": values[name]}
        return data

    def clean(self) -> None:
        seen = set()
        for n in self.numbers:
            role = self.cleaned_data.get(f"role-{n}", "")
            if self.cleaned_data.get(f"choice-{n}") and not role:
                self.add_error(f"role-{n}", "Name this role.")
            elif role in seen:
                self.add_error(f"role-{n}", "Another role has this name.")
            elif role:
                seen.add(role)

    def draft(self, cluster: str, namespace: str, workload: Target) -> Draft:
        typed = self.typed
        chosen = {typed[f"role-{n}"]: typed[f"choice-{n}"] for n in self.numbers}
        roles = {role: reference_of(value) for role, value in chosen.items() if role and value}
        target = Target(workload.kind, workload.name, typed["container"])
        return Draft(typed["name"], cluster, namespace, target, typed["node_selector"], roles)

    def rows(self, picker: Picker) -> Iterator[dict[str, Any]]:
        for n in self.numbers:
            words, chosen = self.typed[f"search-{n}"], self.typed[f"choice-{n}"]
            fields = {name: self[f"{name}-{n}"] for name in ("role", "search", "choice")}
            yield {"number": n, "chosen": chosen, **fields, **picker.offer(words, chosen)}

    def blame(self, refusal: Invalid | Ambiguous) -> None:
        """Put each problem beside its field."""
        ours = {f"roles.{self.typed[f'role-{n}']}": f"choice-{n}" for n in self.numbers}
        ours |= {
            "workload.container": "container",
            "name": "name",
            "node_selector": "node_selector",
        }
        by_field = refusal.fields if isinstance(refusal, Invalid) else {}
        for field, messages in (by_field or {"": [refusal.detail]}).items():
            for message in messages:
                self.add_error(ours.get(field), message)
