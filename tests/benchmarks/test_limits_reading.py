"""The limits on what is read from clusters, nodes and Prometheus."""

import gzip
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
import yaml
from django.utils import timezone

from controlplane import kube, prometheus
from controlplane.agent import files, rpc
from controlplane.agent.trim import trimmed
from devices.inventory.networks import attachments_in
from devices.inventory.report import Report
from devices.models import Device, Prometheus
from tests.controlplane.agent.conftest import ScriptedNode
from tests.controlplane.api.test_estimates import exported, verdict, zone
from tests.support import dra
from tests.support.fleet import GPU, instance, node, pod, report
from tests.support.processes import short_folder
from tests.support.stand_in import NODES, StandIn, kubeconfig

from .limits import MIB, Limit, capped, commented, each_of, names

NO_SERIES = b'{"data": {"result": []}}'


def spaces(size):
    return (b" " * min(MIB, size - sent) for sent in range(0, size, MIB))


def response(remote, folder, size):
    remote.script(NODES, lambda request: request.stream(spaces(size)))
    with kube.connect(remote.kubeconfig(folder)) as client:
        try:
            assert len(client.get(NODES)) == size
        except kube.KubeError as error:
            return str(error)


def watch_event(remote, folder, size):
    remote.script(NODES, lambda request: request.stream([b"{", *spaces(size - 2), b"}\n"]))
    with kube.connect(remote.kubeconfig(folder)) as client:
        try:
            with client.watch(NODES, {}, timeout=60) as lines:
                assert list(map(len, lines)) == [size]
        except kube.KubeError as error:
            return str(error)


def kubeconfig_file(remote, folder, size):
    (file := folder / "config").write_text(commented(yaml.safe_dump(kubeconfig(remote.url)), size))
    try:
        assert kube.contexts(file).names == ("site",)
    except kube.KubeError as error:
        return str(error)


def measured(remote, answer):
    remote.script("/api/v1/query", answer)
    with pytest.raises(prometheus.Unreadable) as failure:
        prometheus.measure(Prometheus(url=remote.url, labels={}), timezone.now())
    return "" if failure.type is prometheus.NoUtilisation else str(failure.value)


def prometheus_response(remote, _, size):
    def parts():
        yield NO_SERIES
        yield from spaces(size - len(NO_SERIES))

    return measured(remote, lambda request: request.stream(parts()))


def agents_file(_, folder, size):
    with (file := folder / "checkpoint").open("w") as sparse:
        sparse.truncate(size)
    try:
        assert len(files.read_text(file)) == size
    except files.Unreadable as error:
        return str(error)


@each_of(
    Limit("API server response", 256 * MIB, response, "256 MiB", far=8192 * MIB, mib=640),
    Limit("Watch event", 16 * MIB, watch_event, "16 MiB", far=64 * MIB),
    Limit("Kubeconfig file", 16 * MIB, kubeconfig_file, "16 MiB"),
    Limit(
        "Prometheus response", 256 * MIB, prometheus_response, "256 MiB", far=8192 * MIB, mib=640
    ),
    Limit("File read by the agent", 16 * MIB, agents_file, "16 MiB", far=8192 * MIB),
)
def test_size(figures, remote, tmp_path, limit):
    limit.check(figures, remote, tmp_path)


def test_a_compressed_response_counts_as_what_it_holds(figures, remote, tmp_path):
    packed = gzip.compress(b" " * MIB) * 4096
    remote.script(NODES, lambda request: request.answer(packed, Content_Encoding="gzip"))
    with (
        kube.connect(remote.kubeconfig(tmp_path)) as client,
        capped(figures, "A response that unpacks to 4 GiB", mib=640),
        pytest.raises(kube.KubeError, match="256 MiB"),
    ):
        client.get(NODES)


def test_prometheus_response_time():
    """Side by side: an answer in time, and four ways to be late. A part is sent each second."""
    head, wait = b"HTTP/1.1 200 OK\r\nConnection: close\r\n", [b""]
    in_time = [*wait * 12, head + b"\r\n", *wait * 10, NO_SERIES]
    late = [
        wait * 600,
        [head, *[b"x"] * 600],
        [*wait * 20, head + b"\r\n", *[b" "] * 600],
        [*wait * 20, head + b"\r\n" + NO_SERIES, *wait * 600],
    ]

    def asked(parts):
        def answer(request):
            for part in parts:
                request.write(part)
                time.sleep(1)
            request.hang_up()

        with StandIn() as remote:
            began = time.monotonic()
            return measured(remote, answer), time.monotonic() - began

    with ThreadPoolExecutor(5) as threads:
        (problem, _), *refusals = threads.map(asked, [in_time, *late])
    assert not problem
    assert all("in 25 s" in problem and 25 <= took < 28 for problem, took in refusals), refusals


@pytest.fixture
def kubelet():
    scripted = ScriptedNode(short_folder("node"))
    yield scripted
    scripted.stop()
    shutil.rmtree(scripted.folder)


def test_reply_read_by_the_agent(figures, kubelet):
    def listed(size):
        kubelet.pods = [{"name": "p" * (size - 10)}]  # Two tags and two lengths take the rest.
        try:
            assert len(rpc.pod_resources(kubelet.kubelet_dir / "pod-resources/kubelet.sock")) == 1
        except files.Unreadable as error:
            return str(error)

    Limit("Reply read by the agent", 16 * MIB, listed, "16 MiB", mib=512).check(figures)


def test_node_report(figures, fleet, api):
    def sent(count):
        devices = {GPU: {f"GPU-{n:032x}": 0 for n in range(count)}, "example.com/nic": {"nic": 0}}
        whole = trimmed(msgspec.convert(report(devices), Report))
        fleet.reports["a"] = json.loads(msgspec.json.encode(whole))
        fleet.publish("a")
        return " ".join(problem.message for problem in whole.problems), Device.objects.count()

    fleet.put(node("a", resources={GPU: 9000, "example.com/nic": 1}))
    with capped(figures, "Node report: past 1 MiB, and at it", seconds=20):
        assert sent(100_000) == (f"{GPU} is left out: its 100,000 ids do not fit in a report", 1)
        assert sent(9000) == ("", 9001)


def problems(api):
    return " ".join(problem["message"] for problem in api.results("problems/"))


def slots(fleet, api, count):
    fleet.put(instance("bus-0000aa", ["a"], capacity=count))
    assert problems(api) or len(api.results("slots/", limit=1000)) == count
    return problems(api)


def reported(fleet, api, **cpu):
    content = report({})
    content["cpus"][-1] |= cpu
    fleet.put({"kind": "NodeReport", "metadata": {"name": "a"}, "digest": "", "report": content})
    return problems(api)


def topology(fleet, api, count):
    fleet.put(exported(zone(0, {"cpu": (8, 7, 7), GPU: (count - 8,) * 3})))
    judged = verdict(api, pod("p", gpus=1))
    return "" if judged["verdict"] == "admitted" else judged["summary"]


def shared_pool(fleet, api, count):
    """Of 100 devices, on `count` nodes."""
    labelled = [node(name, labels={"in": str(n < count)}) for n, name in enumerate(names(201))]
    among = {"matchExpressions": [{"key": "in", "operator": "In", "values": ["True"]}]}
    devices = [dra.device(name) for name in names(100)]
    fleet.put(
        *labelled, dra.resource_slice("p", devices, nodeSelector={"nodeSelectorTerms": [among]})
    )
    listed = api.results("devices/", node="n0")
    return "" if len(listed) == 100 else api.get("devices/", {"limit": 1}).text


@each_of(
    Limit("Slots per Instance", 4096, slots, "4096", far=10**9, seconds=10),
    Limit("CPU id", 65_535, lambda *ours: reported(*ours[:2], id=ours[2]), "65535"),
    Limit("NUMA node id", 1023, lambda *ours: reported(*ours[:2], numaNode=ours[2]), "1023"),
    Limit("NodeResourceTopology", 20_000, topology, "20,000", far=10**9),
    Limit("Nodes of a shared pool", 200, shared_pool, "Only those that use it", seconds=10),
)
def test_an_object(figures, fleet, api, limit):
    fleet.put(node("a", resources={GPU: 20_000}))
    assert not problems(api)
    limit.check(figures, fleet, api)


@pytest.mark.parametrize("count", [200, 201, 30_000])
def test_multus_networks(figures, count):
    with capped(figures, f"{count:,} Multus networks"):
        assert [each.name for each in attachments_in(",".join(names(count)), "ml")] == names(200)
