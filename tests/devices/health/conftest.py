import pytest

from tests.devices.health.ward import Ward


@pytest.fixture
def ward(fleet, clock, api):
    return Ward(fleet, clock, api)
