"""A control plane whose scheduler has an extender that listens in."""

import json
import queue
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.support.control_plane import ControlPlane
from tests.support.kube import ApiError

Object = dict[str, Any]
PROBE = "probe-"
GATES = (
    "--feature-gates=DRAPartitionableDevices=true,DRADeviceTaints=true,"
    "DRAConsumableCapacity=true,DRAExtendedResource=true"
)
# In the order of deletion.
LISTS = (
    "/api/v1/pods",
    "/apis/resource.k8s.io/v1/resourceclaims",
    "/apis/resource.k8s.io/v1/resourceslices",
    "/apis/resource.k8s.io/v1/deviceclasses",
    "/apis/resource.k8s.io/v1alpha3/devicetaintrules",
    "/apis/node.k8s.io/v1/runtimeclasses",
    "/apis/scheduling.k8s.io/v1/priorityclasses",
    "/apis/storage.k8s.io/v1/storageclasses",
    "/api/v1/limitranges",
    "/api/v1/persistentvolumeclaims",
    "/api/v1/persistentvolumes",
    "/api/v1/nodes",
    "/api/v1/namespaces",
)


class Plane(ControlPlane):
    """The extender is shown the nodes that pass every filter, and refuses them to a probe."""

    def __init__(self) -> None:
        alpha = "--runtime-config=resource.k8s.io/v1alpha3=true"
        unprotected = "--disable-admission-plugins=StorageObjectInUseProtection"
        super().__init__(flags=[GATES, alpha, unprotected])
        self.offers: queue.Queue[tuple[str, list[str]]] = queue.Queue()

    def __enter__(self) -> "Plane":
        super().__enter__()
        extender = {"urlPrefix": self._listen(), "filterVerb": "filter", "nodeCacheCapable": True}
        connection = {"kubeconfig": str(self.kubeconfig), "qps": 500, "burst": 500}
        self.start_scheduler(GATES, extenders=[extender], clientConnection=connection)
        self.start_controller_manager("resourceclaim-controller")  # It makes templates' claims.
        return self

    def _listen(self) -> str:
        offers = self.offers

        class Extender(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                name, nodes = asked["Pod"]["metadata"]["name"], asked["NodeNames"]
                if name.startswith(PROBE):
                    offers.put((name, sorted(nodes)))
                    nodes = []
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"NodeNames": nodes}).encode())

            def log_message(self, *_: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Extender)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    def remove(self, item: Object) -> None:
        with suppress(ApiError):  # The controller may have been first.
            if item["kind"] == "ResourceClaim":
                self.patch(item, {"metadata": {"finalizers": None}})
            self.delete(item)

    def objects(self) -> list[Object]:
        found = []
        for listing in map(self.get, LISTS):
            head = {"apiVersion": listing["apiVersion"], "kind": listing["kind"][: -len("List")]}
            for item in listing["items"]:
                item["metadata"].pop("managedFields", None)
                found.append(head | item)
        return found
