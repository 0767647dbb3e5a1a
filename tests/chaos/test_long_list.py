"""A list that takes longer than the API server's watch cache keeps changes."""

from devices.clusters.services import registry as clusters
from tests.controlplane.sync.conftest import sync  # noqa: F401
from tests.support.control_plane import ControlPlane
from tests.support.slow_list import check_it_finishes


def test_the_watch_is_not_lost_during_the_first_list(sync, monkeypatch):  # noqa: F811
    with ControlPlane() as server:
        cluster = clusters.register("test", kubeconfig=str(server.kubeconfig))
        check_it_finishes(server, cluster, sync, monkeypatch, seconds=150, pause=0.05)
