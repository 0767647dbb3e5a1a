"""When the agent writes, and when it must not, against a real API server."""

import secrets

import msgspec
import pytest

from controlplane import kube
from controlplane.agent.cluster import LEASES, REPORTS, NodeApi
from controlplane.agent.files import Unreadable
from controlplane.agent.publisher import Pace, Publisher
from devices.inventory.report import DIGEST_ANNOTATION, NodeReport
from tests.support.manifests import agent_kubeconfig
from tests.support.polling import eventually
from tests.support.slotboard import Agent

from .conftest import GPU

ROUND = 15  # reads between two checks of the stored report


class Site:
    def __init__(self, cluster, node):
        self.cluster, self.name = cluster, f"agent-{secrets.token_hex(4)}"
        self.report_path, self.lease_path = f"{REPORTS}/{self.name}", f"{LEASES}/{self.name}"
        self.manifest = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.name}}
        cluster.create(self.manifest)
        self.count(2, 2)
        self.client = kube.connect(agent_kubeconfig(cluster, None))
        self.api = NodeApi(self.client, self.name)
        eventually(self.api.node, retry_on=[kube.KubeError])
        self.writes, send = [], self.client.request

        def noting(method, path, *rest, **options):
            if method != "GET":
                self.writes.append(path)
            return send(method, path, *rest, **options)

        self.client.request = noting
        self.publisher = Publisher(node.reader(), self.api, Pace.of(1))

    def count(self, capacity, healthy):
        counts = {"capacity": {GPU: str(capacity)}, "allocatable": {GPU: str(healthy)}}
        self.cluster.set_status(self.manifest, counts)

    def read(self, times=1):
        """Let the agent read, and return the paths that it wrote to."""
        self.writes.clear()
        for _ in range(times):
            self.publisher.step()
        return self.writes

    @property
    def report(self):
        return msgspec.convert(self.cluster.get(self.report_path), NodeReport).report


@pytest.fixture
def site(control_plane, node):
    made = Site(control_plane, node)
    yield made
    made.client.close()
    for path in (made.manifest, made.report_path, made.lease_path):
        if control_plane.exists(path):
            control_plane.delete(path)


@pytest.mark.parametrize(
    ("interval", "renewal", "duration"),
    [(0.5, 1.5, 15), (2, 6, 24), (3, 9, 36), (4, 8, 40), (60, 10, 40)],
)
def test_pace(interval, renewal, duration):
    pace = Pace.of(interval)
    assert (pace.interval * pace.reads_per_renewal, pace.lease_seconds) == (renewal, duration)


def test_idle_node_renews_its_lease_and_writes_no_report(site):
    assert site.read() == [site.report_path, site.lease_path]
    assert site.read(2 * ROUND) == [site.lease_path] * 10


def test_change_is_written_and_its_heartbeat_sent_at_once(site, node):
    site.read()
    container = {"name": "app", "devices": [node.group("gpu-1")]}
    node.pods.append({"namespace": "ml", "name": "trainer", "containers": [container]})

    assert site.read() == [site.report_path, site.lease_path]
    assert site.report.listed[0].grants[0].devices == {GPU: ("gpu-1",)}
    lease = site.cluster.get(site.lease_path)
    assert lease["metadata"]["annotations"][DIGEST_ANNOTATION] == site.report.digest()

    node.pods.clear()
    site.read()
    assert site.report.listed == ()


def test_silent_kubelet_renews_nothing_and_leaves_the_last_report(site, node):
    site.read(3)
    node.stop()
    with pytest.raises(Unreadable, match=r"kubelet\.sock"):
        site.read()
    assert site.writes == []
    assert len(site.report.devices) == 2

    node.start()
    assert site.read() == [site.lease_path]


@pytest.mark.parametrize("damage", [None, {"report": {"devices": []}}, {"report": {"cpus": 7}}])
def test_deleted_or_edited_report_is_restored(site, damage):
    site.read()
    before = site.report
    if damage:
        site.cluster.patch(site.report_path, damage)
    else:
        site.cluster.delete(site.report_path)

    site.read(ROUND)
    assert site.report == before


def test_report_follows_a_node_that_registered_again(site):
    site.read()
    site.cluster.delete(site.manifest)
    uid = site.cluster.create(site.manifest)["metadata"]["uid"]

    def owners():
        site.read(ROUND)
        return [o["uid"] for o in site.cluster.get(site.report_path)["metadata"]["ownerReferences"]]

    eventually(lambda: owners() == [uid], retry_on=[kube.NotFound])


def test_hidden_device_is_unhealthy_until_the_nodes_counts_say_that_it_is_gone(site, node):
    site.read()
    del node.gpus["gpu-1"]
    site.read()
    assert [(d.healthy, d.numa_nodes) for d in site.report.devices] == [(True, (0,)), (False, (1,))]

    site.count(1, 1)
    eventually(lambda: site.read(3) and len(site.report.devices) == 1)


def test_resource_too_large_for_etcd_is_left_out_and_named(site, node):
    node.gpus = {f"GPU-{n:032x}-_-{n}": 0 for n in range(15_000)}
    site.read()
    assert site.report.devices == ()
    assert "15,000 ids do not fit" in site.report.problems[0].message


def test_agent_says_once_what_is_wrong_and_recovers_by_itself(site, node):
    site.cluster.delete(site.manifest)
    node.name = site.name
    with Agent(node, site.cluster.kubeconfig, interval=0.05) as agent:
        agent.process.wait_for("a complaint", lambda: f'no node "{site.name}"' in agent.log)
        site.cluster.create(site.manifest)
        agent.process.wait_for("a Lease", lambda: site.cluster.exists(site.lease_path))
        assert agent.stop() == 0
        assert agent.log.count("ERROR") == 1
        assert site.cluster.get(site.lease_path)["spec"]["holderIdentity"] == ""
