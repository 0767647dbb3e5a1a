"""One search across everything."""

from devices.access import Viewer
from devices.configurations.queries.listings import CONFIGURATIONS, Configuration
from devices.core.listing import Params, Row
from devices.fleet.queries.devices import DEVICES, Device
from devices.fleet.queries.dra import RESOURCE_CLAIMS, ResourceClaim
from devices.fleet.queries.former import FORMER_DEVICES, FormerDevice
from devices.fleet.queries.nodes import NODES, Node
from devices.fleet.queries.workloads import PODS, Pod
from devices.waiting.queries.listings import WAITING
from devices.waiting.rules.waits import Waiting

SHOWN_OF_EACH = 10


class Results(Row, frozen=True):
    """The first few of each kind. Each list's own `q` filter gives the rest."""

    nodes: list[Node]
    devices: list[Device]
    pods: list[Pod]
    configurations: list[Configuration]
    resource_claims: list[ResourceClaim]
    waiting: list[Waiting]
    former_devices: list[FormerDevice]


def search(viewer: Viewer, params: Params) -> Results:
    """Takes `q` and `cluster`."""
    asked = {name: params.get(name, "").strip() for name in ("q", "cluster")}
    if not asked["q"]:
        return Results([], [], [], [], [], [], [])
    return Results(
        nodes=NODES.page(viewer, asked, limit=SHOWN_OF_EACH).results,
        devices=DEVICES.page(viewer, asked, limit=SHOWN_OF_EACH).results,
        pods=PODS.page(viewer, asked, limit=SHOWN_OF_EACH).results,
        configurations=CONFIGURATIONS.page(viewer, asked, limit=SHOWN_OF_EACH).results,
        resource_claims=RESOURCE_CLAIMS.page(viewer, asked, limit=SHOWN_OF_EACH).results,
        former_devices=FORMER_DEVICES.page(viewer, asked, limit=SHOWN_OF_EACH).results,
        waiting=WAITING.page(viewer, asked, limit=SHOWN_OF_EACH).results,
    )
