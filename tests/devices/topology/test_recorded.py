"""The engine against what real kubelets did."""

import copy
import itertools

import pytest
from msgspec.structs import replace

from devices import topology
from devices.inventory.objects import Container, Metadata, Pod, PodSpec, Resources
from devices.topology.admission import with_settings
from devices.topology.cpu_manager import reserved_cpus
from devices.topology.memory_manager import from_hardware
from tests.support import cases
from tests.support.cases import read_manifest


@pytest.fixture(scope="module")
def judged():
    """Each case's facts, without its bulky node, and the engine's admission."""
    everything = itertools.chain(*map(cases.recorded, ("cases", "stories", "further")))
    return [(case, cases.admission(case.pop("node"), case["pod"])) for case in everything]


def said(outcome):
    return topology.ADMITTED if outcome["admitted"] else topology.REFUSED


def test_every_deterministic_decision_is_reproduced(judged):
    certain = [(case, admission) for case, admission in judged if case["deterministic"]]
    assert len(certain) > 3000
    for case, admission in certain:
        cases.check(case, admission)


def test_no_definite_verdict_is_contradicted_where_the_kubelet_draws_lots(judged):
    drawn = [(case, admission) for case, admission in judged if not case["deterministic"]]
    assert sum("coin-toss" in case["tags"] for case, _ in drawn) == 2
    for case, admission in drawn:
        allowed = {topology.UNCERTAIN}
        if "coin-toss" not in case["tags"]:
            allowed.add(said(case["outcome"]))
        assert admission.verdict in allowed, case["id"]


def test_the_state_after_an_admission_is_what_the_next_recording_shows(judged):
    def names(snapshot):
        return {tenant.name for tenant in snapshot.tenants}

    compared = 0
    for (case, admission), (_, following) in itertools.pairwise(judged):
        after, actual = admission.after, following.snapshot
        if not case["deterministic"] or admission.verdict != topology.ADMITTED:
            continue
        if names(after) != names(actual) or after.allocatable != actual.allocatable:
            continue  # A pod was deleted, or a device changed its health, in between.
        compared += 1
        assert after.worlds[0].used == actual.worlds[0].used, case["id"]
        assert after.kubelet.cpu == actual.kubelet.cpu, case["id"]
        assert after.kubelet.memory == actual.kubelet.memory, case["id"]
        for stock in actual.kubelet.stocks:
            possible = {each for w in after.worlds for each in _spreads(w, stock.resource)}
            assert stock.spreads[0] in possible, case["id"]
    assert compared > 500


def _spreads(world, resource):
    return world.kubelet.stock(resource).settled().spreads


def test_settings_alone_give_the_reserved_cpus_and_allocatable_memory(judged):
    for case, admission in judged[::15]:
        report, kubelet = admission.snapshot.report, admission.snapshot.kubelet
        if cpu := kubelet.cpu:
            derived = reserved_cpus(kubelet.layout, report.settings, kubelet.rules)
            assert derived == cpu.reserved, case["id"]
        if memory := kubelet.memory:
            derived = from_hardware(report.numa_nodes, report.settings)
            for kind in memory.types:
                assert derived.by_node(kind) == memory.by_node(kind, idle=True), case["id"]


def test_each_remedy_works_and_no_fewer_pods_would_do(judged):
    kinds = set()
    for case, admission in [pair for pair in judged if pair[1].verdict == topology.REFUSED][::10]:
        for remedy in topology.explain(admission).remedies:
            kinds.add(remedy.kind)
            snapshot, pod = _applied(remedy, admission.snapshot, case["pod"])
            assert topology.admit(snapshot, pod).verdict == topology.ADMITTED, (case["id"], remedy)
            if remedy.fewest:
                for fewer in itertools.combinations(
                    admission.snapshot.tenants, len(remedy.pods) - 1
                ):
                    emptier = topology.without(admission.snapshot, fewer)
                    assert topology.admit(emptier, pod).verdict != topology.ADMITTED, case["id"]
    assert kinds == {"move", "shrink", "scope", "policy"}


def _applied(remedy, snapshot, manifest):
    pod = read_manifest(manifest).pod
    if remedy.kind == "move":
        leaving = {each.name for each in remedy.pods}
        staying = [tenant.pod for tenant in snapshot.tenants if tenant.name not in leaving]
        listed = tuple(each for each in snapshot.report.listed if each.name not in leaving)
        report = replace(snapshot.report, listed=listed)
        return topology.snapshot_of(snapshot.node, report, staying), pod
    if remedy.kind == "shrink":
        manifest = copy.deepcopy(manifest)
        containers = manifest["spec"]["containers"] + manifest["spec"].get("initContainers", [])
        (resources,) = (c["resources"] for c in containers if c["name"] == remedy.container)
        if resources["limits"].get(remedy.resource) == resources["requests"][remedy.resource]:
            resources["limits"][remedy.resource] = remedy.value
        resources["requests"][remedy.resource] = remedy.value
        return snapshot, read_manifest(manifest).pod
    change = {f"topology_manager_{remedy.kind}": remedy.value}
    return with_settings(snapshot, replace(snapshot.report.settings, **change)), pod


def test_the_largest_request_is_the_largest_that_is_admitted(judged):
    def admitted(snapshot, limits):
        pod = Pod(Metadata("probe"), PodSpec((Container("app", Resources(limits=limits)),)))
        return topology.admit(snapshot, pod).verdict == topology.ADMITTED

    stranded = 0
    for case, admission in judged[::12]:
        snapshot, kubelet = admission.snapshot, admission.snapshot.kubelet
        ceilings = {stock.resource: stock.free for stock in kubelet.stocks}
        if kubelet.cpu and not kubelet.memory:
            ceilings["cpu"] = kubelet.cpu.free.bit_count()
        for resource, free in ceilings.items():
            more = {"memory": "1"} if resource == "cpu" else {}
            counts = range(free + 1, 0, -1)
            largest = next((n for n in counts if admitted(snapshot, {resource: str(n)} | more)), 0)
            assert topology.largest_request(snapshot, resource) == largest, (case["id"], resource)
            stranded += largest < free
    assert stranded > 50
