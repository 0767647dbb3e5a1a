import pytest

from tests.devices.repairs.rig import Clock


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)
