"""Serves a fleet as generated list pages, for sizes that a real API server here cannot hold."""

from itertools import islice

import msgspec

from controlplane.sync.resources import RESOURCES
from devices.inventory.events import Kind
from tests.support.stand_in import LEASES, StandIn

from .fleet import ETCD_FOLDERS


class Replay(StandIn):
    def __init__(self, fleet):
        super().__init__()
        self._fleet, self._lists = fleet, {}
        self._kinds = {RESOURCES[kind].paths()[0]: kind for kind in ETCD_FOLDERS}
        self.served = {path: {} for path in self._kinds}

    def renew_leases(self):
        for lease in self._fleet.objects(Kind.LEASES):
            self.put(LEASES, lease)

    def _page(self, request):
        limit = int(request.query["limit"])
        if "continue" not in request.query:
            self._lists[request.route] = self._fleet.objects(self._kinds[request.route])
        items = list(islice(self._lists[request.route], limit))
        more = {"continue": "more"} if len(items) == limit else {}
        metadata = {"resourceVersion": str(self.version), **more}
        return msgspec.json.encode({"metadata": metadata, "items": items})
