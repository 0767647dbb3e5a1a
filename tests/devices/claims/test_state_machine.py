"""A cluster whose news comes late, twice or never, while binds fail and Slotboard restarts."""

import copy
import random

import pytest
from django.utils import timezone

from devices.claims.services import assume as assumptions
from devices.core import leases
from devices.errors import Conflict
from devices.fleet.queries.facts import node_facts
from devices.inventory.events import Kind
from devices.models import Claim, Slot, Termination
from devices.observe import Observer
from tests.support.claims import bound, free_on, parsed, pass_deadlines
from tests.support.fleet import GPU, pod

pytestmark = pytest.mark.races

GPUS = 4
NODES = ("a", "b")


class World:
    def __init__(self, fleet, seed):
        self.fleet, self.random = fleet, random.Random(seed)
        self.pods = {}  # as the API server has them, by name
        self.held = {}  # as the kubelets have it: name to pod and ids
        self.in_flight = []  # claims whose binding has had no answer
        self.news = []  # of pods, in order
        self.stored = {}  # what sync has been told
        self.reported = {node: {} for node in NODES}
        self.count = 0
        for name in NODES:
            fleet.add_node(name, topologyManagerPolicy="none")

    def create(self):
        self.count += 1
        self._write(pod(f"pod-{self.count}", gpus=self.random.randint(1, 2)))

    def assume(self):
        if waiting := self._some(lambda p: not p["spec"]["nodeName"]):
            try:
                node = self.random.choice(NODES)
                self.in_flight.append(assumptions.assume(self.fleet.cluster, parsed(waiting), node))
            except Conflict:
                pass

    def bind(self):
        """Perhaps long after its claim has ended. Its sender may hear of it, or not."""
        if self.in_flight:
            claim = self.random.choice(self.in_flight)
            current = self.pods.get(claim.pod)
            if current and not current["spec"]["nodeName"] and self._fits(current, claim.node):
                self._write(bound(current, claim.node))

    def bind_elsewhere(self):
        waiting, node = self._some(lambda p: not p["spec"]["nodeName"]), self.random.choice(NODES)
        if waiting and self._fits(waiting, node):
            self._write(bound(waiting, node))

    def give_up(self):
        if self.in_flight:
            assumptions.abandon(self.random.choice(self.in_flight), Termination.FAILED_TO_BIND, "")

    def admit(self):
        found = self._some(lambda p: p["spec"]["nodeName"] and name_of(p) not in self.held)
        if found:
            node = found["spec"]["nodeName"]
            taken = {
                i for p, ids in self.held.values() if p["spec"]["nodeName"] == node for i in ids
            }
            ids = sorted({f"gpu-{n}" for n in range(GPUS)} - taken)[: size_of(found)]
            self.held[name_of(found)] = found, ids
            self._write(bound(found, node, phase="Running"))

    def delete(self):
        if found := self._some(lambda p: True):
            del self.pods[name_of(found)]
            self.held.pop(name_of(found), None)
            self.news.append((found, True))

    def report(self, node=None):
        node = node or self.random.choice(NODES)
        here = {name: e for name, e in self.held.items() if e[0]["spec"]["nodeName"] == node}
        grants = {n: [{"container": "app", "devices": {GPU: ids}}] for n, (_, ids) in here.items()}
        self.fleet.reports[node] |= {
            "listed": [{"namespace": "default", "name": n, "grants": g} for n, g in grants.items()],
            "checkpointed": {here[n][0]["metadata"]["uid"]: g for n, g in grants.items()},
        }
        self.reported[node] = {name: size_of(p) for name, (p, _) in here.items()}
        self.fleet.publish(node)

    def deliver(self):
        due = self.random.randint(1, 4)
        for manifest, deleted in self.news[:due]:
            for _ in range(self.random.choice((0, 1, 1, 1, 2))):
                (self.fleet.delete if deleted else self.fleet.put)(manifest)
                self.stored[name_of(manifest)] = None if deleted else manifest
        del self.news[:due]

    def expire(self):
        pass_deadlines()
        now = timezone.now()
        assumptions.expire_unreported(self.fleet.cluster.pk, now)
        for claim in assumptions.overdue(now).exclude(assumed_pod=""):
            current = self.pods.get(claim.pod)
            assumptions.settle(claim, current and parsed(current))

    def restart(self):
        leases.revoke(self.fleet.cluster.pk)
        self.fleet.observer = Observer(leases.take(self.fleet.cluster.pk))
        self.news, self.stored = [], dict(self.pods)
        self.fleet.relist(Kind.PODS, self.pods.values())

    def check(self):
        """Each pod counts once if any witness puts it on the node, and otherwise not at all."""
        self.fleet.apply()
        self.fleet.apply()
        assumed = Claim.objects.filter(state="assumed", bound_at=None)
        for node, facts in node_facts(self.fleet.cluster.pk, NODES).items():
            stored = filter(None, self.stored.values())
            expected = {name_of(p): size_of(p) for p in stored if p["spec"]["nodeName"] == node}
            expected |= {claim.pod: claim.resources[GPU] for claim in assumed.filter(node=node)}
            expected |= self.reported[node]
            assert free_on(node) == max(GPUS - sum(expected.values()), 0)
            counted = [each.name for each in facts.occupancy.admitted]
            counted += [each.metadata.name for each in facts.occupancy.unreported]
            assert sorted(counted) == sorted(expected)

    def settle(self):
        self.restart()
        for node in NODES:
            self.report(node)
        self.expire()
        self.check()

    def _write(self, manifest):
        self.pods[name_of(manifest)] = manifest
        self.news.append((copy.deepcopy(manifest), False))

    def _some(self, test):
        found = [each for each in self.pods.values() if test(each)]
        return self.random.choice(found) if found else None

    def _fits(self, manifest, node):
        there = (each for each in self.pods.values() if each["spec"]["nodeName"] == node)
        return sum(map(size_of, there)) + size_of(manifest) <= GPUS


def name_of(manifest):
    return manifest["metadata"]["name"]


def size_of(manifest):
    return int(manifest["spec"]["containers"][0]["resources"]["limits"][GPU])


WEIGHTS = {
    World.create: 3,
    World.assume: 4,
    World.bind: 4,
    World.bind_elsewhere: 1,
    World.give_up: 1,
    World.admit: 3,
    World.delete: 2,
    World.report: 3,
    World.deliver: 4,
    World.expire: 1,
    World.restart: 0.5,
}


@pytest.mark.parametrize("seed", range(4))
def test_capacity_is_never_counted_twice_and_always_returns(fleet, seed):
    world = World(fleet, seed)
    for action in world.random.choices(list(WEIGHTS), WEIGHTS.values(), k=100):
        action(world)
        world.check()

    world.settle()
    confirmed = Claim.objects.filter(state="confirmed")
    assert {claim.pod for claim in confirmed} == world.held.keys()

    while world.pods:
        world.delete()
    world.settle()
    assert Claim.objects.filter(by_extender=True).exists()
    assert not Claim.objects.exclude(state="released").exists()
    assert [free_on(node) for node in NODES] == [GPUS, GPUS]
    assert {slot.state for slot in Slot.objects.all()} == {"free"}
