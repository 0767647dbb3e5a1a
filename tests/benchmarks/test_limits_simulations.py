"""The bounds of searches, each met exactly and passed. A test's docstring or name is its row."""

import time
from dataclasses import replace
from itertools import chain, pairwise, repeat
from types import SimpleNamespace

from devices import topology
from devices.core.jobs import turns
from devices.simulations.rules import defragment, policy
from devices.simulations.rules import fit as fitting
from devices.simulations.rules.jobs import job_in
from tests.support import cases, dra
from tests.support.cases import NIC, admission, idle_node
from tests.support.clusters import cluster, deployment, fit, resident, spread, thing
from tests.support.fleet import GPU, node, pod
from tests.support.simulations import finish

from .limits import Limit, capped, each_of, names


def allocation_steps(count):
    """Only the last two devices match, which takes 19,899 steps among 199, and 20,099 among 200."""
    devices = [dra.device(f"gpu-{n:03}", numa=min(n, count - 2)) for n in range(count)]
    slices = [dra.resource_slice("a", devices[n * 100 :][:100], of=2, part=n) for n in range(2)]
    spec = dra.claim("c", count=2)["spec"]
    spec["devices"]["constraints"] = [{"matchAttribute": "resource.kubernetes.io/numaNode"}]
    job = [
        thing("ResourceClaimTemplate", "t", spec={"spec": spec}),
        deployment(1, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "t"}]),
    ]
    result = fit([node("a"), dra.device_class(), *slices], job)
    return "" if result.fits else f"{result.nodes[0].verdict}: {result.nodes[0].summary}"


def unless_admitted(dump, manifest):
    verdict = admission(dump, manifest).verdict
    return "" if verdict == topology.ADMITTED else verdict


def picks_of_a_resource(count):
    """The GPUs that an unreported pod has left can lie on two NUMA nodes in `count` ways."""
    dump = idle_node("restricted", devices={GPU: [600, 600]})
    dump["pods"] = [cases.pod({"gpu": 1200 - (count - 1)}, name="earlier")]
    return unless_admitted(dump, cases.pod({"gpu": 1}))


def picks_of_a_pod(containers):
    """Each container's device may be on either NUMA node, so six make 64 ways."""
    kinds = names(containers, "example.com/r0")
    dump = idle_node("restricted", devices=dict.fromkeys(kinds, (2, 2)))
    dump["pods"] = [cases.pod(dict.fromkeys(kinds, 3), name="earlier")]
    return unless_admitted(dump, cases.pod(*({kind: 1} for kind in kinds)))


def sets_for_a_remedy(pods):
    """Three must move. Of 24 pods, there are 300 smaller sets to rule out."""
    dump = idle_node(devices={GPU: [pods, 0]})
    dump["pods"] = [cases.pod({"gpu": 1}, name=name) for name in names(pods)]
    verdict = topology.explain(admission(dump, cases.pod({"gpu": 3})))
    (remedy,) = (each for each in verdict.remedies if each.kind == "move")
    assert len(remedy.pods) == 3
    return "" if remedy.fewest else "may not be the smallest"


def sized(replicas, cpus):
    return deployment(replicas, f"of-{cpus}", limits={"cpu": cpus})


def searched_pods(count):
    """First fit fails on the last six."""
    large = node("a", cpus=8 * (count - 6), resources={"pods": count})
    nodes = [large, node("b", cpus=7), node("c", cpus=7)]
    result = fit(nodes, [sized(count - 6, 8), sized(2, 3), sized(4, 2)])
    return "" if result.fits else result.summary


def searched_verdicts(count):
    """Pods of even sizes, one too many for nodes of an odd size. Only a search shows that,
    and on 12 nodes it needs more than 50,000 verdicts."""
    result = fit(
        [node(name, cpus=7) for name in names(count)], [sized(count, 4), sized(count + 1, 2)]
    )
    return "" if result.fits is False else result.summary


def plan(*objects, cpus=2):
    known, job = cluster(objects), job_in(pod("new", limits={"cpu": cpus}))
    return defragment.simulate("lab", job, known, list(known.nodes), [])


def occupied(name, pods, cpus):
    """A node, and its pods of one CPU."""
    options = {"limits": {"cpu": 1}, "owner": ("Job", "batch")}
    own = (resident(each, name, {"app": each}, **options) for each in names(pods, f"{name}-"))
    return node(name, cpus=cpus), *own


def spare(count):
    return (node(name, cpus=1) for name in names(count, "spare-"))


def moves(count):
    result = plan(*occupied("a", count, count), *spare(count), cpus=count)
    return "" if len(result.pods) == count else result.summary


def unless_proven(result):
    assert len(result.pods) == 1, result.summary
    return "" if result.summary.count(".") == 1 else result.summary


def nodes_tried(count):
    return unless_proven(plan(*chain(*(occupied(name, 1, 2) for name in names(count)))))


def movable_pods(count):
    return unless_proven(plan(*occupied("a", count, count + 1), *spare(1)))


def cordons(count):
    """One further node takes the moved pod."""
    commands = plan(*occupied("a", 1, 2), *spare(count + 1)).commands
    cordoned = [
        name for line in commands if line.startswith("cordon ") for name in line.split()[1:]
    ]
    assert commands and len(cordoned) in (0, count)
    return "" if cordoned else "They stay open."


@each_of(
    Limit("DRA allocation steps per pod and node", 199, allocation_steps, "limit of 20,000 steps"),
    Limit("Random picks followed per resource", 512, picks_of_a_resource, "uncertain", far=600),
    Limit("Random picks followed per pod", 6, picks_of_a_pod, "uncertain", far=30),
    Limit("Pod sets tried for a remedy", 24, sets_for_a_remedy, "may not be", far=60),
    Limit("Pods in a job for which other placements are searched", 200, searched_pods, "may exist"),
    Limit("Verdicts in that search", 11, searched_verdicts, "may exist", far=99),
    Limit("Make room: nodes cordoned", 50, cordons, "stay open", far=1000),
    Limit("Make room: moves", 8, moves, "No plan of up to 8 moves", far=30),
    Limit("Make room: nodes tried", 300, nodes_tried, "cut short", far=2000),
    Limit("Make room: movable pods per node", 16, movable_pods, "cut short", far=109),
)
def test_a_search(figures, limit):
    limit.check(figures)


def test_replicas_counted_if_they_affect_each_other(figures):
    """There is room for 22,000. It is never long before the simulation can be stopped."""
    nodes = [node(name, labels={"zone": "xy"[n % 2]}) for n, name in enumerate(names(200))]
    job = job_in(deployment(1, limits={"cpu": "1m"}, **spread("web", "zone")))
    checks = []
    known = replace(cluster(nodes), pause=lambda: checks.append(time.process_time()))

    with capped(figures, "Replicas counted, if they affect each other: at 20,000", seconds=20):
        result = fitting.simulate(job, {"lab": (known, list(known.nodes))})

    assert "room for at least 20,000 replicas" in result.summary
    longest = max(later - earlier for earlier, later in pairwise([*checks, time.process_time()]))
    figures.value("Its longest work between checks of its CPU time, seconds", longest, at_most=1)


def test_pods_listed_by_a_policy_simulation(figures):
    dump = idle_node("none", devices={GPU: [100, 0], NIC: [0, 100]})
    dump["pods"] = [cases.pod({"gpu": 1, "nic": 1}, name=name) for name in names(100)]
    changes = policy.read_changes({}, "single-numa-node")

    with capped(figures, "Pods listed by a policy simulation: past 5,000", seconds=10):
        result = policy.simulate(changes, [("lab", cases.snapshot(dump))] * 60)

    assert result.summary.startswith("6,000 of 6,000 pods on 60 nodes would be refused.")
    assert result.summary.endswith("Only the first 5,000 are listed.") and len(result.pods) == 5000


def test_cpu_time_of_a_simulation(figures, fleet, api, monkeypatch):
    """The thread's clock is moved, in place of two minutes' work."""
    fleet.add_node("a")

    def having_used(seconds):
        readings = chain([0], repeat(seconds))
        clock = SimpleNamespace(thread_time=lambda: next(readings), monotonic=time.monotonic)
        monkeypatch.setattr(turns, "time", clock)
        started = api.post("simulations/", {"kind": "fit", "pod": pod("p", gpus=1)})
        finish(started.json()["id"])
        return api.get(started.headers["Location"]).json()["error"]

    Limit("CPU time of a simulation", 120, having_used, "after 120 seconds").check(figures)
