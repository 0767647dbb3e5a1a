"""Starts `tests.lab`, real kubelets on synthetic machines, for the length of a test."""

import copy
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.lab.sandbox import UNSHARE

from . import MACHINES
from .kube import KubeClient
from .processes import Process, program, short_folder, unavailable


@dataclass(frozen=True)
class LabNode:
    """Where a node keeps what its agent reads."""

    name: str
    kubelet_dir: Path
    kubelet_config: Path
    sysfs: Path
    log_file: Path


def machine(file, /, **changes):
    """A machine from `tests/lab/machines`, such as `machine("gpu-2numa", name="gpu-b")`."""
    return json.loads((MACHINES / f"{file}.json").read_text()) | changes


class Lab(KubeClient):
    """`with Lab(machine("gpu-2numa"), scheduler=True) as lab: ...`; its context is named `lab`.

    Machines are dicts or paths. `expose` lists loopback ports that the API server may call.
    """

    def __init__(self, *machines, scheduler=False, controller_manager=False, expose=()):
        described = [
            copy.deepcopy(each) if isinstance(each, dict) else json.loads(Path(each).read_text())
            for each in machines
        ]
        self._machines = {each["name"]: each for each in described}
        self._programs = ["etcd", "kube-apiserver", "kubelet", "openssl", "unshare"]
        self._flags = [f"--expose={port}" for port in expose]
        for name, wanted in (("scheduler", scheduler), ("controller-manager", controller_manager)):
            if wanted:
                self._programs.append(f"kube-{name}")
                self._flags.append(f"--{name}")

    def __enter__(self):
        self._check_host()
        self._home = short_folder("lab")
        self.folder = self._home / "run"
        files = [self._save(name) for name in self._machines]
        command = [sys.executable, "-m", "tests.lab", "up", *files, "--dir", self.folder]
        self.process = Process("the lab", [*command, *self._flags], self._home / "lab.log")
        kubeconfig = self.folder / "kubeconfig"
        try:
            self.process.wait_for("the lab", kubeconfig.exists, timeout=300)
            super().__init__(kubeconfig)
        except BaseException:
            self._clean_up()
            raise
        return self

    def __exit__(self, *_):
        self.close()
        if self.process.returncode is not None:
            print(self.process.tail())
        self._clean_up()

    @property
    def nodes(self):
        return [self.node(name) for name in self._machines]

    def node(self, name):
        home = self.folder / "nodes" / name
        return LabNode(
            name, home / "kubelet", home / "config.json", home / "sys", home / "kubelet.log"
        )

    @contextmanager
    def edit(self, name):
        """Yield a machine's `devices` to change, then wait until its Node shows the new counts."""
        devices = self._machines[name].setdefault("devices", {})
        before = list(devices)
        yield devices
        for resource in before:
            devices.setdefault(resource, [])  # its plugin stays, with nothing to offer
        self._save(name)

        def advertised():
            status = self.get(f"/api/v1/nodes/{name}")["status"]
            for resource, listed in devices.items():
                healthy = sum(device.get("healthy", True) for device in listed)
                shown = status["capacity"].get(resource), status["allocatable"].get(resource)
                assert shown == (str(len(listed)), str(healthy)), (resource, shown)
            return True

        self.process.wait_for(f"{name} to advertise its devices", advertised)

    def wait_for_phase(self, pod, phase="Running"):
        """Wait until a pod (an object or a path) is in that phase, and return it."""

        def reached():
            current = self.get(pod)
            assert current["status"]["phase"] == phase, current["status"]
            return current

        return self.process.wait_for(f"{self.path(pod)} to be {phase}", reached, timeout=60)

    def _save(self, name):
        draft = self._home / "draft"
        draft.write_text(json.dumps(self._machines[name]))
        return draft.rename(self._home / f"{name}.json")

    def _check_host(self):
        for name in self._programs:
            program(name)
        trial = subprocess.run([*UNSHARE.split(), "true"], capture_output=True, text=True)
        if trial.returncode:
            unavailable(f"the lab needs user namespaces: {trial.stderr.strip()}")

    def _clean_up(self):
        self.process.stop()
        shutil.rmtree(self._home)
