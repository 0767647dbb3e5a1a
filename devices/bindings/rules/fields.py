"""Single fields of a Kubernetes object, addressed by path, and the managers that own them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from devices.inventory.base import Value

Path = tuple[str, ...]
Fields = dict[Path, Any]
Json = dict[str, Any]

# Lists that Kubernetes merges by their entries' names. In a path, the next step is such a name.
NAMED_LISTS = {"containers", "initContainers", "env", "resourceClaims", "claims"}
MANAGED: Path = ("metadata", "managedFields")


class Owner(Value, frozen=True):
    manager: str
    operation: str

    def wrote(self, entry: Json) -> bool:
        """Whether an entry of `managedFields` is this owner's."""
        return (entry.get("manager"), entry["operation"]) == (self.manager, self.operation)


def value_at(whole: Any, path: Path) -> Any:
    """None if it is not set."""
    for step in path:
        if isinstance(whole, list):
            whole = next((entry for entry in whole if entry.get("name") == step), None)
        else:
            whole = whole.get(step) if isinstance(whole, dict) else None
    return whole


def nest(fields: Mapping[Path, Any], into: Json | None = None) -> Json:
    """An object with these fields: a new one, or `into`. A value of None removes its field."""
    whole = {} if into is None else into
    for path, value in fields.items():
        holder: Any = whole
        for step in path[:-1]:
            if isinstance(holder, dict):
                holder = holder.setdefault(step, [] if step in NAMED_LISTS else {})
            else:
                if value_at(holder, (step,)) is None:
                    holder.append({"name": step})
                holder = value_at(holder, (step,))
        if value is None:
            holder.pop(path[-1], None)
        else:
            holder[path[-1]] = value
    return whole


def spelled(path: Path) -> str:
    """Such as `spec.template.spec.containers[app].env[DEVICE_LEFT].value`."""
    steps = zip(("", *path), path, strict=False)
    return "".join(f"[{s}]" if above in NAMED_LISTS else f".{s}" for above, s in steps)[1:]


def tree_keys(path: Path) -> list[str]:
    """The path as `managedFields` spells it."""
    steps = zip(("", *path), path, strict=False)
    return [f'k:{{"name":"{s}"}}' if above in NAMED_LISTS else f"f:{s}" for above, s in steps]


def ownership(whole: Json) -> dict[Path, list[Owner]]:
    """Who owns each field, by `managedFields`. An atomic value is one field."""
    owners: dict[Path, list[Owner]] = {}

    def walk(tree: Json, path: Path, owner: Owner) -> None:
        if not tree:
            owners.setdefault(path, []).append(owner)
        for key, below in tree.items():
            if key.startswith("f:"):
                walk(below, (*path, key[2:]), owner)
            elif key.startswith("k:") and path[-1] in NAMED_LISTS:
                entry = msgspec.json.decode(key[2:])
                walk(below, (*path, entry.get("name", "")), owner)

    for entry in value_at(whole, MANAGED) or ():
        walk(entry.get("fieldsV1", {}), (), Owner(entry.get("manager", ""), entry["operation"]))
    return owners
