"""The `slotboard` command in this process."""

import json
from typing import NamedTuple

import pytest

from controlplane.cli import main
from devices.models import Role

from .site import make_token, make_user


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [line.split() for line in self.out.splitlines()]

    @property
    def failure(self):
        """The one line of a command that failed as bad input must."""
        assert (self.code, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """With no server, and none of the developer's clusters."""
    for name in ("SLOTBOARD_URL", "SLOTBOARD_TOKEN", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))

    def run(*arguments):
        capsys.readouterr()
        return Ran(main([str(each) for each in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def client_cli(cli, site, monkeypatch):
    """As an administrator of `site`."""
    monkeypatch.setenv("SLOTBOARD_URL", site.url)
    monkeypatch.setenv("SLOTBOARD_TOKEN", make_token(make_user("root", Role.ADMINISTRATOR)))
    return cli
