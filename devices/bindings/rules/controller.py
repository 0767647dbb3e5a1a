"""A Deployment, StatefulSet, DaemonSet or CronJob, as read from a cluster.

It holds environments, which may be secret, so it is never stored or shown whole.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from devices.bindings.rules.fields import Fields, Json, Owner, Path, ownership, value_at
from devices.bindings.rules.intent import MARK, MAX_ROLES, ROLE_NAME, Mark
from devices.inventory.base import Value

API_VERSIONS = {
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "CronJob": "batch/v1",
}
US = Owner("slotboard", "Apply")
ROLES = "slotboard.dev/roles"
# What we replaced is noted on the object itself, in the write that replaces it.
REPLACED: Path = ("metadata", "annotations", "slotboard.dev/replaced")

# A label, an annotation or a field manager of these names shows that the tool owns the object.
TOOLS = {
    "Argo CD": {
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/instance",
        "argocd-controller",
        "argocd-application-controller",
    },
    "Flux": {
        "kustomize.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/name",
        "kustomize-controller",
        "helm-controller",
    },
    "Helm": {"meta.helm.sh/release-name", "helm", "Helm"},
}


class Replaced(Value, frozen=True):
    """Another manager's value, which is given back when the binding no longer needs the field."""

    path: Path
    value: Any
    manager: str


def template_path(kind: str) -> Path:
    return (
        ("spec", "jobTemplate", "spec", "template") if kind == "CronJob" else ("spec", "template")
    )


@dataclass(frozen=True)
class Controller:
    whole: Json
    inferred: bool = False  # from one of its pods, as the cluster could not be asked
    exported: bool = False  # another tool delivered its binding, as `adoption` found

    def at(self, *path: str) -> Any:
        return value_at(self.whole, path)

    @property
    def kind(self) -> str:
        return str(self.whole["kind"])

    @property
    def name(self) -> str:
        return str(self.at("metadata", "name"))

    @property
    def namespace(self) -> str:
        return str(self.at("metadata", "namespace"))

    @property
    def template(self) -> Path:
        return template_path(self.kind)

    @property
    def replicas(self) -> int | None:
        """None for the kinds that state no number."""
        return self.at("spec", "replicas")  # type: ignore[no-any-return]

    @cached_property
    def containers(self) -> dict[str, Path]:
        lists = [(*self.template, "spec", key) for key in ("containers", "initContainers")]
        return {c["name"]: (*path, c["name"]) for path in lists for c in self.at(*path) or ()}

    @property
    def default_container(self) -> str:
        """The one that kubectl would pick."""
        named = self._annotation("kubectl.kubernetes.io/default-container")
        return named if named in self.containers else next(iter(self.containers), "")

    @property
    def declared_roles(self) -> list[str]:
        text = self.at("metadata", "annotations", ROLES) or self._annotation(ROLES)
        return list(dict.fromkeys(ROLE_NAME.findall(text)))[:MAX_ROLES]

    @property
    def mark(self) -> Mark | None:
        return Mark.decode(self._annotation(MARK))

    @property
    def managed_by(self) -> str:
        """The tool or operator that would undo a change made behind its back, if any."""
        metadata = self.whole["metadata"]
        for owner in metadata.get("ownerReferences", ()):
            if owner.get("controller"):
                return f"the operator of {owner['kind']} {owner['name']}"
        signs = {
            *metadata.get("labels", ()),
            *metadata.get("annotations", ()),
            *(entry.get("manager") for entry in metadata.get("managedFields", ())),
            self.at("metadata", "labels", "app.kubernetes.io/managed-by"),
        }
        return next((tool for tool, its in TOOLS.items() if its & signs), "")

    @cached_property
    def owners(self) -> dict[Path, list[Owner]]:
        return ownership(self.whole)

    @cached_property
    def ours(self) -> set[Path]:
        """The fields that Slotboard alone owns."""
        return {path for path, owners in self.owners.items() if owners == [US]}

    @cached_property
    def replaced(self) -> dict[Path, Replaced]:
        """Only those that are still ours: a field that was set again since is its setter's."""
        try:
            noted = msgspec.json.decode(self.at(*REPLACED) or "[]", type=list[Replaced])
        except (msgspec.DecodeError, RecursionError):
            return {}
        return {each.path: each for each in noted if each.path in self.ours}

    def manager_of(self, path: Path) -> str:
        """Another manager that owns the field, if any."""
        return next((owner.manager for owner in self.owners.get(path, ()) if owner != US), "")

    def original(self, *path: str) -> Any:
        """A field's value had Slotboard never written."""
        if path in self.replaced:
            return self.replaced[path].value
        return None if path in self.ours else self.at(*path)

    def lacks(self, fields: Fields) -> list[Path]:
        return [path for path, value in fields.items() if self.at(*path) != value]

    def _annotation(self, key: str) -> str:
        return str(self.at(*self.template, "metadata", "annotations", key) or "")
