"""Slotboard's own two programs, run as a user would run them."""

import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest
from websockets.sync.client import connect

from . import ROOT
from .processes import Process, free_port, short_folder

# Whatever could lead a program to the developer's own clusters, databases or data.
PERSONAL = ("KUBECONFIG", "KUBERNETES_", "SLOTBOARD_", "XDG_", "DJANGO_SETTINGS_MODULE")
SLOTBOARD = (sys.executable, "-m", "controlplane")
_running = []


def clean_environment(home, **extra):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(PERSONAL)}
    return inherited | {"HOME": str(home)} | {name: str(value) for name, value in extra.items()}


def slotboard(*arguments, home, env=None, **options):
    """Run a command to its end. Its output is bytes."""
    return subprocess.run(
        [*SLOTBOARD, *map(str, arguments)],
        cwd=ROOT,
        env=clean_environment(home, **env or {}),
        capture_output=True,
        **options,
    )


class Program:
    """Runs within a `with` block, and can be stopped and started again inside it."""

    stop_signal = signal.SIGTERM
    process = None

    def __enter__(self):
        self.folder = short_folder("slotboard")
        _running.append(self)
        try:
            self.start()
        except BaseException:
            if self.process:
                self.process.kill()
            self._forget()
            raise
        return self

    def __exit__(self, failure, *_):
        try:
            if failure:
                print(self.process.tail())
            self.stop()
        finally:
            self._forget()

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        return self.process.log

    def stop(self):
        """Ask the program to stop, and return its exit code."""
        return self.process.stop(self.stop_signal)

    def kill(self):
        self.process.kill()

    def _forget(self):
        _running.remove(self)
        shutil.rmtree(self.folder)


class Server(Program):
    """`slotboard serve`: `with Server("--allow-writes", kubeconfig=lab.kubeconfig) as server`."""

    program = (*SLOTBOARD, "serve")
    stop_signal = signal.SIGINT

    def __init__(self, *flags, kubeconfig=None, demo=False, data_dir=None, env=None, port=None):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir = data_dir
        self._env = {"SLOTBOARD_BOOTSTRAP_TOKEN": secrets.token_hex(24)} | (env or {})
        self.token = self._env["SLOTBOARD_BOOTSTRAP_TOKEN"]
        self._flags = [*flags]
        if kubeconfig:
            self._flags += ["--kubeconfig", kubeconfig]
        if demo:
            self._flags.append("--demo")
        self.api = self.client(self.token)

    def __exit__(self, *details):
        self.api.close()
        super().__exit__(*details)

    def start(self):
        """Start the server, again on the same port and data, and wait until it is ready."""
        self.data_dir = self.data_dir or self.folder / "data"
        command = self.command()
        environment = clean_environment(self.folder, **self._env)
        with (self.folder / "stdout").open("wb") as stdout:
            log = self.folder / "stderr"
            self.process = Process("slotboard", command, log, env=environment, stdout=stdout)
        self.process.wait_for(
            "/readyz",
            lambda: self.api.get(f"{self.url}/readyz").status_code == 200,
            retry_on=[httpx.TransportError],
        )

    def command(self):
        places = ["--bind", f"127.0.0.1:{self.port}", "--data-dir", self.data_dir]
        return [*self.program, *self._flags, *places]

    @property
    def stdout(self):
        return (self.folder / "stdout").read_text()

    @property
    def sign_in_link(self):
        pattern = re.compile(r"(http\S*/sign-in/\S*)\s")
        return self.process.wait_for("a sign-in link", lambda: pattern.search(self.stdout))[1]

    def client(self, token):
        """An httpx client based at /api/v1/ that sends this token."""
        headers = {"Authorization": f"Bearer {token}"}
        base = f"{self.url}/api/v1/"
        return httpx.Client(base_url=base, headers=headers, timeout=60, trust_env=False)

    def results(self, path, **filters):
        """Every item of a list, across its pages: `server.results("slots/", node="gpu-a")`."""
        items, url = [], httpx.URL(path).copy_merge_params({"limit": 1000} | filters)
        while url:
            response = self.api.get(url)
            assert response.status_code == 200, f"{url}: {response.status_code} {response.text}"
            page = response.json()
            items += page["results"]
            url = page["next"]
        return items

    def wait_synced(self, timeout=120):
        """Wait until there are clusters and all are synced, and return them."""

        def synced():
            clusters = self.results("clusters/")
            assert all(cluster["synced"] for cluster in clusters), clusters
            return clusters

        return self.process.wait_for("the first sync", synced, timeout=timeout)

    @contextmanager
    def watch(self, path="watch/slots/", *, token=None):
        """Open a JSON websocket. A path without a leading slash is under /api/v1/."""
        path = path if path.startswith("/") else f"/api/v1/{path}"
        with connect(
            f"ws://127.0.0.1:{self.port}{path}",
            additional_headers={"Authorization": f"Bearer {token or self.token}"},
            proxy=None,
            max_size=None,
            max_queue=None,
            open_timeout=60,
        ) as socket:
            yield Watch(socket)


class Watch:
    """A JSON websocket. `items` is the list, by id, as the frames received so far describe it."""

    def __init__(self, socket):
        self.socket = socket
        self.items = {}

    def receive(self, timeout=60):
        frame = json.loads(self.socket.recv(timeout))
        if frame["type"] == "snapshot":
            self.items.clear()
        self.items.update((item["id"], item) for item in frame.get("items", ()))
        for gone in frame.get("removed", ()):
            self.items.pop(gone, None)
        return frame

    def until(self, condition, timeout=60):
        """Receive frames until `condition(list of items)` is true, and return its result."""
        deadline = time.monotonic() + timeout
        while not (result := condition(list(self.items.values()))):
            try:
                self.receive(max(deadline - time.monotonic(), 0))
            except TimeoutError:
                raise AssertionError(f"waited {timeout} s; the watch has {self.items}") from None
        return result


class Agent(Program):
    """`slotboard-agent run` on a lab's node: `with Agent(lab.node("gpu-a"), kubeconfig)`.

    It does not wait for the first report.
    """

    def __init__(self, node, kubeconfig, *flags, interval=0.5, env=None):
        self.node = node
        self._env = env or {}
        self._flags = [*agent_flags(node, kubeconfig), "--interval", interval, *flags]

    def start(self):
        command = [sys.executable, "-m", "controlplane.agent", "run", *self._flags]
        environment = clean_environment(self.folder, **self._env)
        name = f"the agent of {self.node.name}"
        self.process = Process(name, command, self.folder / "log", env=environment)


def agent_flags(node, kubeconfig):
    """What both `run` and `dump` need to read a lab's node."""
    return [
        *("--node", node.name),
        *("--kubeconfig", str(kubeconfig)),
        *("--kubelet-dir", str(node.kubelet_dir)),
        *("--kubelet-config", str(node.kubelet_config)),
        *("--sysfs", str(node.sysfs)),
    ]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Show a failing test the logs of the programs that its fixtures run."""
    report = yield
    if report.failed:
        report.sections += [(each.process.name, each.process.tail()) for each in _running]
    return report
