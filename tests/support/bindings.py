"""A robot with three cameras, and workloads to bind to them."""

import hashlib

import pytest

from controlplane import tasks
from controlplane.celery import job_handlers
from devices.bindings.rules.controller import API_VERSIONS, ROLES
from devices.bindings.services import status
from devices.core.jobs import services as jobs
from devices.models import Binding, Cluster
from tests.support.clusters import REQUIRED
from tests.support.fleet import configuration, instance, pod

LEFT, RIGHT, BACK, DOOR = "cam-3fa2c1", "cam-9b07de", "cam-5c44e0", "ipcam-8120fe"
PAIR = {"left": {"device": LEFT}, "right": {"device": RIGHT}}


def camera(name, port, node="rover", usage=None):
    properties = {"UDEV_DEVNODE": f"/dev/video{port}", "UDEV_DEVPATH": f"/usb1/1-{port}"}
    return instance(name, [node], usage, properties=properties)


VIDEO = 'udevRules:\n- KERNEL=="video[0-9]*"\n'


def video_path(port, number):
    above = "/".join(port.rsplit(".", n)[0] for n in range(port.count("."), -1, -1))
    return f"/devices/pci0000:00/0000:00:14.0/usb1/{above}/{port}:1.0/video4linux/video{number}"


def webcam(configuration, node, path, **options):
    """Its Instance, named as Akri would: by a hash of its node and path."""
    suffix = hashlib.blake2b(f"{path}{node}".encode(), digest_size=3).hexdigest()
    properties = {"UDEV_DEVPATH": path, "UDEV_DEVNODE": f"/dev/{path.rpartition('/')[2]}"}
    return instance(f"{configuration}-{suffix}", [node], properties=properties, **options)


def plugins_for(*names, capacity=1):
    return {f"akri.sh/{name}": {f"{name}-{n}": None for n in range(capacity)} for name in names}


def workload(kind="Deployment", name="drive", namespace="default", *, pod_spec=None, **spec):
    """As its author would write it: with the default strategy, and a variable of its own."""
    container = {"name": "app", "image": "example.com/app", "env": [{"name": "A", "value": "1"}]}
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1} | (pod_spec or {}),
    }
    if kind == "CronJob":
        template["spec"]["restartPolicy"] = "Never"
        spec = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template}}} | spec
    else:
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template} | spec
    metadata = {"name": name, "namespace": namespace, "annotations": {ROLES: "left, right"}}
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, "spec": spec}


def pod_of(name="drive", suffix="x1", annotations=None, **options):
    made = pod(f"{name}-{suffix}", owner=("Deployment", name), **options)
    made["metadata"]["annotations"] = {ROLES: "left, right"} | (annotations or {})
    return made


def body(roles=PAIR, *, kind="Deployment", workload="drive", **fields):
    place = {"name": workload, "cluster": "lab", "namespace": "default"}
    return place | {"workload": {"kind": kind, "name": workload}, "roles": roles} | fields


def finish(api, response):
    """Run the job that a 202 announces, and return it."""
    assert response.status_code == 202, response.content
    tasks.load()
    jobs.run(response.json()["id"], job_handlers)
    return api.get(response.json()["url"]).json()


def checked(api, binding):
    """The binding, once the checks that are due have run."""
    status.check_due()
    return api.get(f"bindings/{binding['id']}/").json()


def rechecked(api, binding):
    Binding.objects.update(check_at="2000-01-01T00:00Z")
    return checked(api, binding)


def connect(fleet, control_plane):
    """Give the fleet's cluster a real API server, with writes on."""
    uid = control_plane.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    Cluster.objects.update(kubeconfig=str(control_plane.kubeconfig), uid=uid, allow_writes=True)
    fleet.cluster.refresh_from_db()


@pytest.fixture
def robot(fleet):
    """Also two gateways, which share a camera of two slots. No API server stands behind it."""
    fleet.add_node("rover", plugins_for(LEFT, RIGHT, BACK), labels={"model": "rover"})
    for name, site in ("gate-a", "dock"), ("gate-b", "yard"):
        fleet.add_node(name, plugins_for(DOOR, capacity=2), labels={"site": site})
    fleet.cameras = {name: camera(name, port) for port, name in enumerate((LEFT, RIGHT, BACK))}
    door = instance(DOOR, ["gate-a", "gate-b"], capacity=2, properties={"IP_ADDRESS": "10.0.0.7"})
    fleet.put(configuration("cam"), configuration("ipcam"), *fleet.cameras.values(), door)
    fleet.pod = fleet.run(pod_of(), "rover")
    return fleet


ZONES = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [z]}]} for z in "ab"]
PLACED = {
    "nodeSelector": {"os": "linux"},
    "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": ZONES}}},
}
