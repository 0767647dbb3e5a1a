"""Slotboard as users install it, run outside the checkout: `make test-package`. Needs PyPI."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.support import ROOT
from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig
from tests.support.polling import eventually
from tests.support.processes import Process, program
from tests.support.scheduling import gpu_pod
from tests.support.slotboard import Server, agent_flags, clean_environment

UV = Path(sys.executable).with_name("uv")


class Installation:
    """A new virtual environment."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv/bin"
        subprocess.run(
            [UV, "venv", "-q", "--seed", "-p", sys.executable, folder / "venv"], check=True
        )

    def prepare(self, *requirements):
        """Other projects' packages, which would take pip most of a minute."""
        subprocess.run(
            [UV, "pip", "install", "-q", "-p", self.bin / "python", *requirements], check=True
        )

    def pip(self, *arguments):
        subprocess.run([self.bin / "pip", "--quiet", *arguments], cwd=self.folder, check=True)

    def check_agent(self, lab):
        flags = agent_flags(lab.node("gpu-a"), agent_kubeconfig(lab, "gpu-a"))
        agent, report = self.bin / "slotboard-agent", "/apis/slotboard.dev/v1/nodereports/gpu-a"
        outside = {"cwd": self.folder, "env": clean_environment(self.folder)}
        running = Process("the agent", [agent, "run", *flags], self.folder / "agent.log", **outside)
        try:
            running.wait_for("a report", lambda: lab.get(report)["report"]["devices"])
        finally:
            assert running.stop() == 0
        lab.delete(report)
        assert json.loads(subprocess.check_output([agent, "dump", *flags], **outside))["cpus"]

    def check_plugin(self, lab):
        waiting = lab.create(gpu_pod("too-large", 99))
        path = f"{self.bin}{os.pathsep}{os.environ['PATH']}"
        environment = clean_environment(self.folder, PATH=path, KUBECONFIG=lab.kubeconfig)
        environment.pop("PYTHONPATH", None)

        def kubectl(*words):
            command = [program("kubectl"), *words]
            return subprocess.check_output(command, cwd=self.folder, env=environment, text=True)

        assert "It asks for 99 example.com/gpu, but no node" in kubectl(
            "slotboard", "why", "too-large"
        )
        assert kubectl("__complete", "slotboard", "wh").split()[0] == "why"
        lab.delete(waiting)

    def check_server(self):
        server = Server(demo=True)
        # A script, unlike `python -m`, does not import from the current folder.
        server.program = (self.bin / "slotboard", "serve")
        with server, httpx.Client(base_url=server.url, timeout=60, trust_env=False) as browser:
            eventually(lambda: server.results("slots/"))
            [node, *_] = server.results("nodes/")
            assert browser.get(server.sign_in_link).status_code == 302
            files = set()
            for path in ("/", f"/nodes/{node['cluster']}/{node['name']}/", "/api/v1/docs/"):
                page = browser.get(path)
                assert page.status_code == 200, path
                files.update(re.findall(r'"(/static/[^"]+)"', page.text))
            assert len(files) > 5
            assert [path for path in files if browser.get(path).status_code != 200] == []


@pytest.fixture(scope="module")
def lab():
    with Lab(machine("gpu-2numa")) as running:
        yield running


def test_wheel_as_the_two_images_install_it(tmp_path, lab):
    installed, locked = Installation(tmp_path), ROOT / "requirements.txt"
    installed.pip("wheel", "--no-deps", ROOT)
    [wheel] = tmp_path.glob("*.whl")
    shipped = set(zipfile.ZipFile(wheel).namelist())
    packages = ["controlplane", "devices", "frontend", "quotas"]
    tracked = subprocess.check_output(["git", "ls-files", *packages], cwd=ROOT, text=True)
    assert set(tracked.splitlines()) <= shipped

    installed.prepare("-c", locked, "-r", ROOT / "deploy/agent-requirements.txt")
    installed.pip("install", "--no-compile", "--no-deps", wheel)
    assert not (installed.bin / "django-admin").exists()
    installed.check_agent(lab)

    installed.prepare("-r", locked)
    installed.check_plugin(lab)
    installed.check_server()


def test_install_from_git(tmp_path, lab):
    """Of the last commit, with the newest dependencies that it allows."""
    installed = Installation(tmp_path)
    installed.prepare("-r", ROOT / "pyproject.toml")
    installed.pip("install", "--no-compile", f"git+{ROOT.as_uri()}")
    installed.check_agent(lab)
    installed.check_server()
