"""The limits on manifests, node dumps and simulations, tried through `slotboard explain`."""

import json
from functools import partial

import pytest
import yaml

from devices.configurations.rules.edits import Edit, edited
from devices.errors import Invalid
from devices.inventory.dra import Cel, Offer, Selector
from devices.sources.dra.selectors import SelectorFailed, selects
from tests.support import fleet as objects
from tests.support.cases import GPU, idle_node, pod
from tests.support.simulations import simulate

from .limits import MIB, Limit, capped, commented, each_of, names, resources

SMALL = pod({"gpu": 1})


@pytest.fixture
def explain(cli, tmp_path):
    def run(node=None, manifest=SMALL, flag="--node"):
        """Nothing if the pod is admitted; otherwise all that was printed."""
        for name, given in ("node", node or idle_node()), ("pod", manifest):
            (tmp_path / name).write_text(given if isinstance(given, str) else json.dumps(given))
        if flag == "--batch":
            answer = cli("explain", flag, tmp_path / "node").json
            return "" if answer["verdict"] == "admitted" else answer["summary"]
        ran = cli("explain", flag, tmp_path / "node", "-f", tmp_path / "pod")
        return ran.code and ran.out + ran.err

    assert not run()
    return run


def values_in(value):
    children = value.values() if isinstance(value, dict) else value if type(value) is list else ()
    return 1 + sum(map(values_in, children))


def with_values(document, count):
    """As JSON of exactly so many values."""
    added = "{}," * (count - values_in(document) - 2) + "{}"
    return f'{json.dumps(document)[:-1]}, "extra": [{added}]}}'


def nested(document, depth):
    return f'{json.dumps(document)[:-1]}, "extra": {"[" * (depth - 1)}0{"]" * (depth - 1)}}}'


def as_yaml(text):
    return f"# Not JSON\n{text}"


def yaml_values(explain, count):
    """Keys count too."""
    keys = json.dumps(SMALL).count('":') + 1
    return explain(manifest=as_yaml(with_values(SMALL, count - keys)))


def large_manifest(explain, size):
    return explain(manifest=commented(yaml.safe_dump(SMALL), size))


def large_dump(explain, size):
    """A full node, whose pods have all that an API server gives."""
    variables = [{"name": name, "value": "x" * 250} for name in names(1000)]
    pods = [pod({"cpu": "1m"}, name=name) for name in names(109)]
    for each in pods:
        each["spec"]["containers"][0]["env"] = variables
    return explain(json.dumps(idle_node() | {"pods": pods}).ljust(size))


def batch_line(explain, size):
    return explain(json.dumps({"node": idle_node(), "pod": SMALL}).ljust(size), flag="--batch")


def templates(explain, count):
    template = {"spec": {"template": {"spec": pod({"cpu": "1m"})["spec"]}}}
    jobs = [{"name": name, "template": template} for name in names(count)]
    head = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "a"}}
    return explain(manifest=head | {"spec": {"replicatedJobs": jobs}})


def many_resources(explain, count):
    offered = {name: [1, 1] for name in resources(32)}
    return explain(idle_node(devices=offered), pod(resources(count)))


def quantity(explain, amount):
    node = idle_node()
    node["allocatable"]["ephemeral-storage"] = amount
    return explain(node, pod({"ephemeral-storage": amount}))


def numa_nodes(explain, count):
    options = {"topologyManagerPolicyOptions": {"max-allowable-numa-nodes": "64"}}
    node = idle_node("restricted", numa=count, **options)
    return explain(node, pod({"gpu": 8, "cpu": 12, "memory": "1Gi"}))


def cpus(explain, count):
    return explain(idle_node(numa=1, cores=count), pod({"cpu": 2000, "memory": "1Gi"}))


def numa_sets(explain, count):
    options = {"topologyManagerPolicyOptions": {"max-allowable-numa-nodes": "9"}}
    node = idle_node("best-effort", numa=9, devices={GPU: [count]}, **options)
    node["allocatable_resources"]["devices"] = [
        {
            "resource_name": GPU,
            "device_ids": [f"gpu-{mask}"],
            "topology": {"nodes": [{"ID": bit} for bit in range(9) if mask >> bit & 1]},
        }
        for mask in range(1, count + 1)
    ]
    return explain(node)


@each_of(
    Limit("YAML", 4 * MIB, large_manifest, "4 MiB", far=64 * MIB),
    Limit("Node dump", 32 * MIB, large_dump, "32 MiB", seconds=10),
    Limit("Batch line", 32 * MIB, batch_line, "32 MiB", far=100 * MIB),
    Limit(
        "Nesting in YAML",
        100,
        lambda run, n: run(None, as_yaml(nested(SMALL, n))),
        "100 levels",
        far=MIB,
    ),
    Limit(
        "Nesting in a dump", 100, lambda run, n: run(nested(idle_node(), n)), "100 levels", far=MIB
    ),
    Limit("Values in YAML", 250_000, yaml_values, "250,000", far=MIB, seconds=10),
    Limit(
        "Values in a dump",
        4_194_304,
        lambda run, n: run(with_values(idle_node(), n)),
        "4,194,304",
        far=11_000_000,
        seconds=10,
        mib=640,
    ),
    Limit(
        "Containers per pod",
        100,
        lambda run, n: run(None, pod(*[{"cpu": "1m"}] * n)),
        "100 containers",
        far=20_000,
    ),
    Limit("Resources per pod", 32, many_resources, "32 kinds", far=50_000),
    Limit("Quantity", 2**53, quantity, "2^53"),
    Limit("Pod templates", 100, templates, "100 pod templates", far=10_000),
    Limit("NUMA nodes", 16, numa_nodes, "limit of 16", far=64),
    Limit("CPUs per node", 4096, cpus, "limit of 4", far=30_000),
    Limit("NUMA node sets", 256, numa_sets, "limit of 256", far=511),
)
def test_explain(figures, explain, limit):
    limit.check(figures, explain)


def test_a_cluster_file_past_its_size(figures, cli, tmp_path):
    with (file := tmp_path / "cluster").open("w") as sparse:
        sparse.truncate(8192 * MIB)
    with capped(figures, "Cluster file: refused", mib=640):
        assert "512 MiB" in cli("explain", "--cluster", file, "-f", file).failure


def selected(expression):
    try:
        assert selects([Selector(Cel(expression))], "d", Offer())
    except SelectorFailed as error:
        return str(error)


def doubled(times):
    return selected("'xx'" + ".replace('x', 'xx')" * times + ".size() > 0")


def configured(**edit):
    try:
        edited({"spec": {"discoveryHandler": {"name": "custom"}}}, Edit(**edit))
    except Invalid as error:
        return error.detail


def rule_lines(count):
    return configured(discovery_details="\n".join(names(count, "- rule-")))


def credentials(count):
    return configured(discovery_properties=[{"name": n, "value": "a"} for n in names(count)])


def broker_properties(count):
    return configured(broker_properties=dict.fromkeys(names(count), "a"))


@each_of(
    Limit("DRA selector", 10_240, lambda n: selected("true".ljust(n)), "too costly", far=MIB),
    Limit("Its calls that build strings", 12, doubled, "too costly", far=500),
    Limit(
        "Discovery rule size",
        65_536,
        lambda n: configured(discovery_details="x" * n),
        "65,536",
        far=2 * MIB,
    ),
    Limit("Discovery rule lines", 1000, rule_lines, "1,000 lines"),
    Limit("Discovery properties", 200, credentials, "200", far=50_000),
    Limit("Broker properties", 200, broker_properties, "200", far=50_000),
)
def test_a_rule(figures, limit):
    limit.check(figures)


def test_a_million_replicas(figures, fleet, api):
    fleet.put(objects.node("a", resources={"pods": 5000}))
    fleet.reports["a"] = objects.report({})
    fleet.publish("a")
    fit = partial(simulate, api, "fit", pod=objects.pod("p", limits={"cpu": "1m"}))

    with capped(figures, "A fit of 1,000,000 replicas, and of 501", seconds=10):
        million, some = fit(replicas=1_000_000), fit(replicas=501)

    assert million["nodes"][0]["replicas"] == 1000
    assert (some["fits"], len(some["placements"])) == (True, 500)


def test_pods_to_make_room_for(figures, fleet, api):
    for name in names(3):
        fleet.add_node(name)

    def planned(count):
        job = {"pod": objects.pod("p", limits={"cpu": "1m"}), "replicas": count}
        summary = simulate(api, "defragment", **job)["summary"]
        return "" if summary.startswith("Nothing needs to move") else summary

    Limit("Make room: pods", 256, planned, "up to 256 pods", far=1_000_000).check(figures)


def test_pods_in_the_way(figures, cli, tmp_path):
    node = idle_node(devices={GPU: [50, 50]})
    node["pods"] = [pod({"gpu": 1}, name=name) for name in names(100)]
    (file := tmp_path / "case").write_text(json.dumps({"node": node, "pod": pod({"gpu": 40})}))

    with capped(figures, "A refusal with 100 pods in the way"):
        verdict = cli("explain", "--batch", file).json

    assert (verdict["verdict"], len(verdict["in_the_way"])) == ("refused", 50)
