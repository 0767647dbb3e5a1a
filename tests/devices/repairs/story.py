"""Two kubelets, their Akri agents and Slotboard, taking small steps in a random order."""

import itertools
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from devices.inventory.akri import Instance, booking_in
from devices.inventory.objects import Node, Pod
from devices.inventory.report import Grant, ListedPod, Report
from devices.repairs.rules import repair
from devices.repairs.rules.evidence import InstanceEvidence, mappings, node_evidence
from devices.repairs.rules.faults import Memory
from devices.repairs.rules.instances import judge_instance
from devices.repairs.rules.plans import APPLY
from tests.support import fleet
from tests.support.akri_agent import AkriAgent, OldAkriAgent, blank_slots_of, instance_path
from tests.support.kube import ApiError

NODES = ("a", "b")
GRACE, LEASE = timedelta(seconds=3), timedelta(seconds=20)


class Kubelet:
    def __init__(self, akri):
        self.name, self.akri = akri.node, akri
        self.pods = {}  # bound to it, by name
        self.running = {}  # pod to its slot, resource and id
        self.in_transit = []  # reports that were read, and have yet to arrive

    def report(self):
        grants = {
            pod: (Grant("app", devices={resource: (device_id,)}),)
            for pod, (_, resource, device_id) in self.running.items()
        }
        listed = tuple(ListedPod("default", pod, grants.get(pod, ())) for pod in self.pods)
        return Report(listed=listed, checkpointed={f"uid-{pod}": g for pod, g in grants.items()})


class Story:
    """`violations` lists each time that a repair left a slot in use open to another pod."""

    def __init__(self, api, seed, *, old=False):
        self.api, self.old, self.random = api, old, random.Random(seed)
        self.name = f"cam-{seed:06x}"
        self.path, self.slots = instance_path(self.name), [f"{self.name}-{n}" for n in range(2)]
        self.now, self.numbers = datetime(2026, 1, 1, tzinfo=UTC), itertools.count()
        agent = OldAkriAgent if old else AkriAgent
        self.kubelets = {node: Kubelet(agent(api, node, self.name)) for node in NODES}
        self.create()
        # What Slotboard has stored, which trails the truth.
        self.reports, self.pods, self.nodes, self.memory = {}, {}, {}, Memory()
        self.plans, self.repairs = [], {}
        self.tally, self.violations = Counter(), []

    def tell(self, steps):
        weights = {
            self.bind: 3,
            self.admit: 6,
            self.end_pod: 3,
            self.reclaim: 1,
            self.read_node: 8,
            self.sync: 12,
            self.judge: 6,
            self.begin_repair: 4,
            self.work: 24,
            self.reuse: 2,
            self.crash: 1,
            self.restart_akri: 1,
            self.lose_node: 0.3,
            self.recreate: 0.2,
        }
        for move in self.random.choices(list(weights), list(weights.values()), k=steps):
            self.now += timedelta(seconds=self.random.uniform(0, 0.4))
            move(self.kubelets[self.random.choice(NODES)])
            for kubelet in self.kubelets.values():
                kubelet.akri.watch()
        return self

    # The cluster

    def create(self):
        manifest = fleet.instance(self.name, list(NODES), capacity=2, old=self.old)
        self.api.create(manifest | {"metadata": {"name": self.name, "namespace": "default"}})

    def bind(self, kubelet, resource=None):
        name = f"pod-{next(self.numbers)}"
        resource = resource or self.random.choice([f"akri.sh/{self.name}"] * 2 + ["akri.sh/cam"])
        manifest = fleet.pod(name, limits={resource: 1}, node=kubelet.name)
        manifest["metadata"]["uid"] = f"uid-{name}"
        kubelet.pods[name] = msgspec.convert(manifest, Pod)

    def admit(self, kubelet):
        for name in [name for name in kubelet.pods if name not in kubelet.running]:
            (resource,) = kubelet.pods[name].spec.requests()
            taken = {device_id for _, _, device_id in kubelet.running.values()}
            if resource == "akri.sh/cam":
                virtual_id = next(f"cam-{n}" for n in itertools.count() if f"cam-{n}" not in taken)
                usable = [slot for slot in self.slots if not kubelet.akri.memory.get(slot)]
            else:
                virtual_id = None
                usable = [s for s in self.slots if kubelet.akri.offers(s) and s not in taken]
            slot = self.random.choice(usable) if usable else None
            if slot and kubelet.akri.claim(slot, virtual_id):
                kubelet.running[name] = slot, resource, virtual_id or slot
            else:
                del kubelet.pods[name]

    def reuse(self, kubelet):
        """The race that matters: a pod lands on a node while one of its slots is being repaired."""
        if self.repairs:
            self.bind(kubelet, f"akri.sh/{self.name}")
            self.admit(kubelet)

    def end_pod(self, kubelet):
        if kubelet.running:
            name = self.random.choice(list(kubelet.running))
            del kubelet.running[name], kubelet.pods[name]

    def reclaim(self, kubelet):
        used = {slot for slot, _, _ in kubelet.running.values()}
        for slot, value in list(kubelet.akri.memory.items()):
            if value.startswith("C:") and value.endswith(f":{kubelet.name}") and slot not in used:
                kubelet.akri.release(slot)

    def restart_akri(self, kubelet):
        kubelet.akri.restart()

    def lose_node(self, kubelet):
        blank_slots_of(self.api, self.path, kubelet.name)

    def recreate(self, _):
        self.api.delete(self.path)
        self.create()
        for kubelet in self.kubelets.values():
            kubelet.akri.restart()

    # Slotboard

    def read_node(self, kubelet):
        kubelet.in_transit.append(kubelet.report())

    def sync(self, kubelet):
        if kubelet.in_transit:
            self.reports[kubelet.name] = kubelet.in_transit.pop(0), self.now
        self.pods[kubelet.name] = list(kubelet.pods.values())
        node = fleet.node(kubelet.name, resources={f"akri.sh/{self.name}": 2})
        offered = sum(map(kubelet.akri.offers, self.slots))
        node["status"]["allocatable"][f"akri.sh/{self.name}"] = str(offered)
        self.nodes[kubelet.name] = msgspec.convert(node, Node)

    def judge(self, _):
        if len(self.nodes) == len(NODES):
            evidence = self.evidence(self.instance(), self.pods)
            judgement = judge_instance(evidence, self.memory, now=self.now, grace=GRACE)
            self.memory = judgement.memory
            # Operators click late, on findings that are no longer true.
            self.plans = [*self.plans, *(f.plan for f in judgement.faults if f.plan)][-4:]

    def begin_repair(self, _):
        if self.plans and (plan := self.plans.pop()).keys not in self.repairs:
            row = {"plan": plan, "progress": repair.Progress(repair.Phase.CHECKING, self.now)}
            self.repairs[plan.keys] = row | {"worker": None}

    def work(self, _):
        if self.repairs:
            row = self.random.choice(list(self.repairs.values()))
            row["worker"] = row["worker"] or self.worker(row)
            next(row["worker"], None)

    def crash(self, _):
        for row in self.repairs.values():
            self.tally["crashes between steps"] += row["progress"].phase != repair.Phase.CHECKING
            row["worker"], row["progress"] = None, replace(row["progress"], since=self.now)

    def worker(self, row):
        """What `controlplane.writes.repairs` does. Anything may happen at each `yield`."""
        plan, booking = row["plan"], booking_in(row["plan"].found)
        while True:
            instance = self.instance()
            yield
            live = (
                {booking.node: list(self.kubelets[booking.node].pods.values())} if booking else {}
            )
            yield
            evidence = self.evidence(instance, self.pods | live)
            step = repair.next_step(plan, row["progress"], evidence, self.now)
            if isinstance(step, repair.End):
                return self.finish(row, step)
            row["progress"] = step.progress
            yield
            if isinstance(step, repair.Send) and self.send(row, step.write):
                yield
                if step.then:
                    return self.finish(row, step.then)

    def send(self, row, write):
        try:
            kind = "apply" if write.content_type == APPLY else "json"
            self.api.patch(self.path, write.body, kind=kind, **write.params)
        except ApiError as error:
            assert error.status in (409, 422), error
            self.tally["races lost"] += 1
            return False
        for slot, value in write.after.items():
            users = self.users(slot)
            # A blank is free up to Akri 0.12. Later it only blocks the slot.
            freed = value is None or (self.old and value == "")
            if users and (freed or value not in ("", *users, row["plan"].found)):
                self.violations.append(f"{slot} became {value!r} while {users} used it")
        return True

    def finish(self, row, end):
        plan = row["plan"]
        del self.repairs[plan.keys]
        self.tally[f"{plan.action} {end.outcome}"] += 1
        self.tally["put back"] += "put back" in end.why

    def users(self, slot):
        """The bookings that the pods in a slot should have."""
        return {
            kubelet.name if device_id == slot else f"C:{device_id}:{kubelet.name}"
            for kubelet in self.kubelets.values()
            for held, _, device_id in kubelet.running.values()
            if held == slot
        }

    def instance(self):
        return msgspec.convert(self.api.get(self.path), Instance)

    def evidence(self, instance, pods):
        nodes, mapped = {}, mappings([instance])
        for name in NODES:
            report, heard = self.reports.get(name, (None, None))
            heartbeat_at = heard if heard and self.now - heard < LEASE else None
            node = node_evidence(
                name, self.nodes[name], report, pods[name], heartbeat_at=heartbeat_at
            )
            nodes[name] = replace(node, mapped=mapped.get(name, frozenset()))
        return InstanceEvidence(instance, nodes)
