"""What one transaction of the Observer has done so far."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from devices.inventory.dra import ResourceClaim
from devices.inventory.events import Kind
from devices.inventory.nodes import NodeFacts
from devices.inventory.objects import Pod
from devices.inventory.slots import Device
from devices.models import Cluster
from devices.models import Device as DeviceRow
from devices.topology import Snapshot


@dataclass
class Batch:
    cluster: Cluster
    now: datetime
    # Objects as stored, if new or different; and as last seen, if gone.
    changed: defaultdict[Kind, list[Any]] = field(default_factory=lambda: defaultdict(list))
    removed: defaultdict[Kind, list[Any]] = field(default_factory=lambda: defaultdict(list))
    listed: set[Kind] = field(default_factory=set)  # whose list ended in this batch
    # For sources that are catching up after a break, when they were last heard before it.
    unseen_since: dict[Kind, datetime] = field(default_factory=dict)
    # Rebuilt from current state, by name and by id; None if gone. In a first sync they come later
    # than their objects.
    nodes: dict[str, NodeFacts | None] = field(default_factory=dict)
    devices: dict[str, Device | None] = field(default_factory=dict)
    allocated: dict[str, ResourceClaim] = field(default_factory=dict)  # of rebuilt pools, by uid
    departed: list[DeviceRow] = field(default_factory=list)  # the rows of those that went
    arrived: set[str] = field(default_factory=set)  # the ids of those that came
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # of those with a fresh report
    topics: set[str] = field(default_factory=set)  # published as the transaction ends

    @property
    def empty(self) -> bool:
        objects = (*self.changed.values(), *self.removed.values())
        return not (any(objects) or self.listed or self.nodes or self.devices)

    @property
    def pods(self) -> list[Pod]:
        return self.changed[Kind.PODS]

    @property
    def removed_pods(self) -> list[Pod]:
        return self.removed[Kind.PODS]
