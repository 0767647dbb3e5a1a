import pytest
from django.test import Client

from devices.findings.rules import FindingKind
from devices.models import Finding, Role
from devices.repairs.services import rounds as reconciler
from tests.support.fleet import GPU, configuration, instance, pod
from tests.support.site import make_user


@pytest.fixture
def client_as(db):
    def sign_in(role=Role.ADMINISTRATOR, name="ada", **where):
        client = Client()
        client.force_login(make_user(name, role, **where))
        return client

    return sign_in


@pytest.fixture
def admin(client_as):
    return client_as(name="root")


@pytest.fixture
def busy(fleet):
    """A GPU node that two teams use, a node without an agent, and a camera."""
    fleet.add_node("gpu-a")
    fleet.add_node("bare", agent=False)
    train = pod("train-0", namespace="research", gpus=1, owner=("Job", "train"))
    fleet.run(train, "gpu-a", devices={GPU: ["gpu-2"]}, cpus=[8, 9])
    fleet.run(pod("serve", namespace="shop", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]}, cpus=[1])
    fleet.run(pod("render", namespace="shop", gpus=3), "bare")
    camera = instance("cam-3fa2c1", ["gpu-a"], capacity=2, properties={"SERIAL": "SN-4471"})
    fleet.put(configuration("cam", capacity=2, details="udevRules: []"), camera)
    return fleet


@pytest.fixture
def blocked(busy):
    busy.put(instance("cam-3fa2c1", ["gpu-a"], {"cam-3fa2c1-0": ""}, capacity=2))
    reconciler.reconcile_due(busy.cluster.pk)
    return Finding.objects.get(kind=FindingKind.BLOCKED)
