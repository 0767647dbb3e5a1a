"""A simulated API server: the objects of one cluster, and the events that tell of them."""

import random
import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from django.utils import timezone

from devices.inventory.events import Changed, Event, Heard, Kind, Listed, SourceState
from devices.inventory.objects import Metadata
from devices.models import Cluster


class ApiServer:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.random = random.Random(cluster.name)
        self.steps = 0
        self._objects: defaultdict[Kind, dict[tuple[str, str], msgspec.Raw]] = defaultdict(dict)
        self._events: list[Event] = []

    def metadata(self, name: str, namespace: str = "", **more: Any) -> Metadata:
        created = timezone.now().replace(microsecond=0)
        return Metadata(name, namespace, str(uuid.uuid4()), creation_timestamp=created, **more)

    def suffix(self, length: int = 5) -> str:
        return "".join(self.random.choices("bcdfghjklmnpqrstvwxz2456789", k=length))

    def put(self, kind: Kind, whole: Any) -> None:
        """Add or replace an object: one of the inventory's structs."""
        raw = msgspec.Raw(msgspec.json.encode(whole))
        self._objects[kind][whole.metadata.namespace, whole.metadata.name] = raw
        self._events.append(Changed(kind, raw, deleted=False, cursor=str(self.steps)))

    def delete(self, kind: Kind, whole: Any) -> None:
        raw = self._objects[kind].pop((whole.metadata.namespace, whole.metadata.name))
        self._events.append(Changed(kind, raw, deleted=True, cursor=str(self.steps)))

    def listing(self) -> Iterator[Event]:
        self._events.clear()
        for kind in Kind:
            yield Listed(kind, list(self._objects[kind].values()), True, True, cursor="0")

    def news(self) -> list[Event]:
        """What has happened since the last call."""
        events, self._events = self._events, []
        return [*events, *(Heard(kind, SourceState.WATCHING) for kind in Kind)]
