import pytest

from tests.devices.repairs.rig import GRACE, Rig
from tests.support import akri, fleet
from tests.support.control_plane import ControlPlane
from tests.support.kube import ApiError
from tests.support.polling import eventually


@pytest.fixture(autouse=True)
def grace(settings):
    settings.LEAK_GRACE = GRACE


@pytest.fixture(scope="package")
def api_server():
    with ControlPlane() as server:
        server.akri = None
        yield server


def _rig(server, clock, version):
    def accepts_old_format():
        probe = fleet.instance("probe-0", [], old=True) | {"metadata": {"name": "probe-0"}}
        try:
            return bool(server.create(probe, dryRun="All"))
        except ApiError:
            return False

    if server.akri != version:
        server.apply(akri.crds(version))
        eventually(lambda: accepts_old_format() == (version == "0.12"))
        server.akri = version
    rig = Rig(server, clock, old=version == "0.12")
    yield rig
    rig.clean_up()


@pytest.fixture
def rig(db, api_server, clock):
    yield from _rig(api_server, clock, "0.13")


@pytest.fixture
def old_rig(db, api_server, clock):
    yield from _rig(api_server, clock, "0.12")
