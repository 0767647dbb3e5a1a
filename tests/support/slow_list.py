"""A first list that takes a while, on a real API server whose nodes keep changing."""

import itertools
import threading
import time

from controlplane.sync import reader
from controlplane.sync.endpoint import Endpoint
from devices.access import SYSTEM
from devices.clusters.queries import CLUSTERS
from devices.models import Node
from tests.support import fleet
from tests.support.polling import eventually

PAGES, PER_PAGE = 10, 4


def check_it_finishes(server, cluster, sync, monkeypatch, *, seconds, pause):
    """etcd is compacted under the list again and again. Changes come `pause` seconds apart."""
    nodes = [server.create(fleet.node(f"slow-{n:02}")) for n in range(PAGES * PER_PAGE)]
    page, firsts, progress, over = Endpoint.page, [], set(), threading.Event()

    def slowly(self, limit, token, timeout):
        if self._path.endswith("/nodes") and limit == PER_PAGE:
            firsts.extend([] if token else [limit])
            time.sleep(seconds / PAGES)
            server.compact()
        return page(self, limit, token, timeout)

    def churn():
        for number in itertools.count():
            if over.wait(pause):
                return
            name = nodes[number * 7 % len(nodes)]["metadata"]["name"]
            changed = fleet.fresh(fleet.node(name, labels={"turn": str(number)}))
            server.delete(changed) if number % 41 == 40 else server.apply(changed, force=True)

    def synced():
        progress.add((seen := CLUSTERS.get(SYSTEM, cluster.name)).progress)
        return seen.synced

    monkeypatch.setattr(reader, "BATCH", PER_PAGE)
    monkeypatch.setattr(Endpoint, "page", slowly)
    changing = threading.Thread(target=churn)
    changing.start()
    try:
        sync(cluster)
        eventually(synced, timeout=60 + 2 * seconds)
    finally:
        over.set()
        changing.join()

    listed = server.get("/api/v1/nodes")["items"]
    real = {each["metadata"]["name"]: each["metadata"].get("labels", {}) for each in listed}
    eventually(lambda: {n.name: n.parsed.metadata.labels for n in Node.objects.all()} == real)
    assert len(firsts) == 1
    assert any(f"nodes: Read {3 * PER_PAGE} of about" in each for each in progress)
    for each in listed:
        server.delete(fleet.node(each["metadata"]["name"]))
