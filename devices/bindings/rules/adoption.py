"""Recognising the fields that a binding put into a workload, but another manager owns.

An exported patch belongs to the tool that delivered it, and an editor who renames a container
comes to own all that is in it. The template's mark says which fields those are. Once they count as
Slotboard's, the next apply replaces them as it does its own.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import msgspec

from devices.bindings.rules import placement, roles
from devices.bindings.rules.controller import REPLACED, US, Controller, Replaced
from devices.bindings.rules.fields import MANAGED, Json, Path, nest, tree_keys, value_at
from devices.bindings.rules.intent import MARK, Mark, variable_of
from devices.inventory.akri import RESOURCE_PREFIX


def adopted(controller: Controller, released: Mapping[str, str] | None = None) -> Controller:
    """The same object, with those fields counted as ours.

    `released` gives the resources of plugins' devices that are no longer bound, by device name.
    """
    mark, marked = controller.mark, (*controller.template, "metadata", "annotations", MARK)
    exported = marked not in controller.ours
    if mark is None or (not exported and mark.container in controller.containers):
        return controller
    whole, paths = deepcopy(controller.whole), [marked]
    renamed = mark.container not in controller.containers
    for name, container in controller.containers.items():
        if renamed or name == mark.container:
            paths += _of_roles(controller, mark, container, released or {})
    if exported:
        with suppress(ValueError):  # The mark's selector is not one.
            paths += _of_placement(controller, mark, whole)
    return replace(controller, whole=_handed_over(whole, paths), exported=exported)


def _of_roles(
    controller: Controller, mark: Mark, container: Path, released: Mapping[str, str]
) -> Iterator[Path]:
    for role, device in mark.roles.items():
        variable = (*container, "env", variable_of(role))
        if not controller.inferred and controller.at(*variable, "value") != device:
            continue  # Someone has changed it since, so it is theirs.
        for ending in ("", *roles.HINTS):
            yield (*container, "env", variable_of(role) + ending)
        yield (*container, "resources", "claims", roles.claim_name(role))
        yield (*controller.template, "spec", "resourceClaims", roles.claim_name(role))
        deliverers = set(controller.owners.get((*variable, "value"), ()))
        for side in ("limits", "requests"):  # A pod's requests repeat its limits.
            path = (*container, "resources", side, released.get(device, RESOURCE_PREFIX + device))
            owners = set(controller.owners.get(path, ()))
            if not owners or owners & deliverers:  # Otherwise its author asked for it too.
                yield path


def _of_placement(controller: Controller, mark: Mark, whole: Json) -> Iterator[Path]:
    """If the author's own affinity was narrowed, it is noted in `whole`, to be given back."""
    found = placement.narrowed_by(mark, controller)
    if found is None or found[0] in controller.ours:
        return
    path, authors = found
    yield path
    if authors:
        theirs = Replaced(path, authors, controller.manager_of(path) or "unknown")
        nest(
            {REPLACED: msgspec.json.encode([*controller.replaced.values(), theirs]).decode()}, whole
        )
        yield REPLACED


def _handed_over(whole: Json, paths: list[Path]) -> Json:
    """Changes `managedFields`, so that Slotboard alone owns those of the paths that are set."""
    entries: list[Json] = whole["metadata"].setdefault(MANAGED[-1], [])
    ours = next((each for each in entries if US.wrote(each)), None)
    if ours is None:
        ours = {"manager": US.manager, "operation": US.operation, "fieldsType": "FieldsV1"}
        entries.append(ours)
    ours.setdefault("apiVersion", whole.get("apiVersion"))
    for path in paths:
        if (value := value_at(whole, path)) is None:
            continue
        *above, last = tree_keys(path)
        for entry in entries:
            (value_at(entry, ("fieldsV1", *above)) or {}).pop(last, None)
            _drop_empty(entry.get("fieldsV1", {}), above)
        tree = ours.setdefault("fieldsV1", {})
        for key in above:
            tree = tree.setdefault(key, {})
        tree[last] = {".": {}} | {f"f:{key}": {} for key in value} if last[0] == "k" else {}
    return whole


def _drop_empty(tree: Json, keys: list[str]) -> None:
    """An empty branch would claim the field itself, and so keep it from being removed."""
    if keys and keys[0] in tree:
        _drop_empty(tree[keys[0]], keys[1:])
        if not tree[keys[0]]:
            del tree[keys[0]]
