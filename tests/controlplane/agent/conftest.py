import json
import shutil

import pytest

from controlplane.agent.kubelet_config import ConfigFiles
from controlplane.agent.reader import NodeReader, Places
from tests.lab import machine, rpc, sysfs
from tests.support import MACHINES
from tests.support.processes import short_folder

GPU = "example.com/gpu"


class ScriptedNode:
    """A node's files, and a PodResources server that says what the test tells it to."""

    def __init__(self, folder):
        self.folder, self.sysfs = folder, folder / "sys"
        self.kubelet_dir, self.kubelet_config = folder / "kubelet", folder / "config.json"
        self.gpus, self.pods = {"gpu-0": 0, "gpu-1": 1}, []
        sysfs.write(machine.load(MACHINES / "gpu-2numa.json"), folder)
        (self.kubelet_dir / "pod-resources").mkdir(parents=True)
        (self.kubelet_dir / "device-plugins").mkdir()
        self.write("device-plugins/kubelet_internal_checkpoint", {"Data": {}})
        self.configure()
        self.start()

    def configure(self, **fields):
        self.kubelet_config.write_text(json.dumps({"kind": "KubeletConfiguration", **fields}))

    def write(self, name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (self.kubelet_dir / name).write_text(text)

    def start(self):
        answers = {
            "GetAllocatableResources": lambda _: {"devices": [self.group(i) for i in self.gpus]},
            "List": lambda _: {"pod_resources": self.pods},
        }
        socket = self.kubelet_dir / "pod-resources/kubelet.sock"
        self._server = rpc.serve(socket, ["v1.PodResourcesLister"], answers)

    def stop(self):
        self._server.stop(0).wait()

    def group(self, device_id):
        topology = {"nodes": [{"ID": self.gpus[device_id]}]}
        return {"resource_name": GPU, "device_ids": [device_id], "topology": topology}

    def reader(self, configz=None, cri_socket=None):
        files = ConfigFiles(self.kubelet_dir, self.kubelet_config)
        plugins = self.kubelet_dir / "device-plugins"
        return NodeReader(Places(self.kubelet_dir, plugins, self.sysfs, files, cri_socket), configz)

    def flags(self):
        places = f"--kubelet-dir={self.kubelet_dir} --kubelet-config={self.kubelet_config}"
        return [*places.split(), f"--sysfs={self.sysfs}"]


@pytest.fixture
def node():
    scripted = ScriptedNode(short_folder("node"))
    yield scripted
    scripted.stop()
    shutil.rmtree(scripted.folder)
