"""What a binding asks for.

People state a `Draft`, by names. Validation resolves it to an `Intent`, which `models.Binding`
stores. A workload shows which intent it has by its `Mark`.

A new field goes into `Draft`, `Intent` and `Intent.stated` here, and into `validate`. If the API
shows it, it goes into `queries/listings.py` too. Export, import and the audit log follow.
"""

import re
from enum import StrEnum

import msgspec

from devices.inventory.base import KubeValue, Value

MAX_ROLES = 32
MARK = "slotboard.dev/binding"  # on the pod template, and so on every pod made from it

ROLE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")


def variable_of(role: str) -> str:
    return "DEVICE_" + role.upper().replace("-", "_")


class RoleKind(StrEnum):
    """How a role is filled. A device's kind is its source; `roles.REQUESTS` compiles each."""

    AKRI = "akri"
    CONFIGURATION = "configuration"
    DRA = "dra"
    PLUGIN = "plugin"


class Target(Value, frozen=True, forbid_unknown_fields=True):
    kind: str
    name: str
    container: str = ""

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Reference(Value, frozen=True, forbid_unknown_fields=True):
    """A Configuration's name, or a device's name or id. The rest tell equal names apart."""

    device: str = ""
    configuration: str = ""
    node: str = ""
    resource: str = ""


class Draft(Value, frozen=True):
    """A binding as people state it: by names, and not yet checked."""

    name: str
    cluster: str
    namespace: str
    workload: Target
    node_selector: str = ""
    roles: dict[str, Reference] = {}


class Pin(Value, frozen=True):
    """What makes a claim get one DRA device."""

    device_class: str
    attribute: str
    expression: str
    class_is_certain: bool = True


class Choice(Value, frozen=True):
    """What fills a role, as it was last seen. That is enough to compile it after it has gone."""

    role: str
    kind: RoleKind
    name: str
    resource: str
    device_id: str = ""  # empty for a Configuration
    configuration: str = ""
    nodes: tuple[str, ...] = ()
    shared: bool = False
    capacity: int = 1
    properties: dict[str, str] = {}
    siblings: tuple[str, ...] = ()  # the like devices beside it when it was chosen
    pin: Pin | None = None

    @property
    def variable(self) -> str:
        return variable_of(self.role)

    @property
    def reference(self) -> Reference:
        if self.kind == RoleKind.CONFIGURATION:
            return Reference(configuration=self.name)
        if self.kind == RoleKind.AKRI:
            return Reference(self.name)
        node = "" if self.shared else "".join(self.nodes)
        return Reference(self.name, node=node, resource=self.resource)

    def answers(self, wanted: Reference) -> bool:
        if self.kind == RoleKind.CONFIGURATION:
            return wanted == self.reference
        return (
            wanted.device in (self.name, self.device_id)
            and not wanted.configuration
            and wanted.node in ("", *self.nodes)
            and wanted.resource in ("", self.resource)
        )


class Mark(KubeValue, frozen=True):
    """The annotation by which a template or a pod shows which revision of a binding it has."""

    name: str
    container: str
    roles: dict[str, str] = {}
    node_selector: str = ""
    node: str = ""

    def encode(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()

    @classmethod
    def decode(cls, text: str | None) -> "Mark | None":
        try:
            return msgspec.json.decode(text or "", type=cls)
        except (msgspec.DecodeError, RecursionError):
            return None


class Intent(Value, frozen=True):
    name: str
    workload: Target
    node_selector: str
    choices: tuple[Choice, ...]

    @property
    def devices(self) -> list[Choice]:
        return [choice for choice in self.choices if choice.device_id]

    @property
    def pins(self) -> list[Pin]:
        return [choice.pin for choice in self.choices if choice.pin]

    @property
    def pinned_node(self) -> str:
        """The node to name in the template, where the requests alone would not lead to it.

        A plugin's resource is on many nodes, as a DRA attribute's value may be. A DaemonSet makes
        a pod for every node that its selector allows, whatever the pod requests.
        """
        for choice in self.devices:
            needed = choice.kind != RoleKind.AKRI or self.workload.kind == "DaemonSet"
            if needed and not choice.shared and choice.nodes:
                return choice.nodes[0]
        return ""

    def stated(self, cluster: str, namespace: str) -> Draft:
        roles = {choice.role: choice.reference for choice in self.choices}
        return Draft(self.name, cluster, namespace, self.workload, self.node_selector, roles)

    @property
    def mark(self) -> Mark:
        roles = {choice.role: choice.name for choice in self.choices}
        return Mark(self.name, self.workload.container, roles, self.node_selector, self.pinned_node)
