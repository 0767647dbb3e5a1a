import pytest

from tests.support.stand_in import StandIn


@pytest.fixture(autouse=True)
def no_personal_clusters(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def site():
    with StandIn() as server:
        yield server
