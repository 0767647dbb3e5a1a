"""Finding programs and ports, and running child processes with a log."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from . import ROOT
from .polling import eventually

# Below the kernel's ephemeral range, so no outgoing connection takes a port while its server
# is still starting, or is stopped for a restart.
PORTS = range(12000, 32000)
_handed_out = set()
allowed = True  # False during a test that is not marked slow


def unavailable(reason):
    """Skip the test, except in CI, where everything must run."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def _require_slow_mark(name):
    if not allowed:
        pytest.fail(f"This test runs {name}, so give it @pytest.mark.slow.", pytrace=False)


def program(name):
    _require_slow_mark(name)
    return shutil.which(name) or unavailable(f"{name} is not on PATH; run `make tools`")


def free_port():
    while True:
        port = secrets.choice(PORTS)
        if port in _handed_out:
            continue
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        _handed_out.add(port)
        return port


def short_folder(prefix):
    """A new folder whose path leaves room for unix sockets, which pytest's `tmp_path` does not."""
    return Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir="/tmp")).resolve()


class Process:
    """A running program, with both of its output streams appended to a file."""

    def __init__(self, name, command, log_file, **options):
        _require_slow_mark(name)
        self.name, self.log_file = name, log_file
        with log_file.open("ab") as log:
            defaults = {"cwd": ROOT, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._child = subprocess.Popen([str(word) for word in command], **defaults | options)
        self.pid = self._child.pid

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def returncode(self):
        return self._child.poll()

    def tail(self):
        return f"--- end of {self.name}'s log ---\n{self.log[-6000:]}"

    def wait_for(self, what, probe, *, timeout=120, retry_on=()):
        """Like `eventually`, but gives up as soon as the program exits, and shows its log."""

        def while_alive():
            if self.returncode is not None:
                raise RuntimeError(f"{self.name} exited with {self.returncode}\n{self.tail()}")
            return probe()

        try:
            return eventually(while_alive, timeout=timeout, what=what, retry_on=retry_on)
        except AssertionError as error:
            error.add_note(self.tail())
            raise

    def stop(self, how=signal.SIGTERM, timeout=60):
        """Signal the program and return its exit code. Ignoring the signal is a failure."""
        self._child.send_signal(how)
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            message = f"{self.name} was still running {timeout} s after {how.name}"
            raise AssertionError(f"{message}\n{self.tail()}") from None

    def kill(self):
        self._child.kill()
        self._child.wait()
