import pytest

from devices.access import Scope, Viewer
from devices.models import Role
from tests.support.fleet import GPU, configuration, instance, pod

DOOR = "akri.sh/ipcam-d00r"


@pytest.fixture
def busy(fleet):
    """Two teams on a GPU node, and a camera of three slots that two nodes share."""
    fleet.add_node("gpu-a")
    fleet.add_node("edge", {DOOR: {f"ipcam-d00r-{n}": None for n in range(3)}})
    train = pod("train", namespace="red", gpus=1, owner=("Job", "trainer"))
    fleet.run(train, "gpu-a", devices={GPU: ["gpu-0"]}, cpus=[2, 3])
    fleet.run(pod("secret", namespace="blue", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]})
    usage = {"ipcam-d00r-0": "edge", "ipcam-d00r-1": "gpu-a"}
    fleet.put(
        configuration("ipcam", capacity=3, handler="onvif"),
        instance("ipcam-d00r", ["edge", "gpu-a"], usage, capacity=3, properties={"IP": "10.0.0.7"}),
    )
    watcher = pod("watcher", namespace="red", limits={DOOR: 1})
    fleet.run(watcher, "edge", devices={DOOR: ["ipcam-d00r-0"]})
    return fleet


@pytest.fixture
def red(fleet):
    return Viewer(frozenset({Scope(Role.VIEWER, fleet.cluster.pk, "red")}))
