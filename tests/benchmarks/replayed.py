"""A fleet as an API server would list it. A real one needs about 9 GB for 5,000 nodes."""

import time
from itertools import islice

import msgspec

from controlplane.sync.resources import RESOURCES
from devices.inventory.events import Kind
from tests.support.stand_in import LEASES, StandIn

from .fleet import ETCD_FOLDERS


class Replayed(StandIn):
    """Pages are generated as they are asked for. Only Leases change afterwards."""

    def __init__(self, fleet):
        super().__init__()
        self.fleet = fleet
        self._kinds = {RESOURCES[kind].paths()[0]: kind for kind in ETCD_FOLDERS}
        self._lists = {}
        self.served |= {path: {} for path in self._kinds}

    def renew_leases(self):
        for lease in self.fleet.objects(Kind.LEASES):
            self.put(LEASES, lease)

    def _page(self, request):
        token, limit = request.query.get("continue"), int(request.query["limit"])
        objects = (
            self._lists.pop(token) if token else self.fleet.objects(self._kinds[request.route])
        )
        items, position = list(islice(objects, limit)), {"resourceVersion": str(self.version)}
        if len(items) == limit:
            position["continue"] = str(time.monotonic_ns())
            self._lists[position["continue"]] = objects
        return msgspec.json.encode({"metadata": position, "items": items})
