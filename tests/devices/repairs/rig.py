"""A real API server, stand-ins for Akri's agents, and Slotboard in this process on a fake clock."""

import copy
import itertools
from datetime import timedelta

from django.utils import timezone

from controlplane.writes.repairs import carry_on
from devices.access import SYSTEM
from devices.inventory.events import Heard, Kind, SourceState
from devices.models import Finding, Slot
from devices.repairs.services import requests as repairs
from devices.repairs.services import rounds as reconciler
from tests.support import akri, fleet
from tests.support.akri_agent import AkriAgent, OldAkriAgent, instance_path

GRACE = 60
LISTS = {
    Kind.NODES: "/api/v1/nodes",
    Kind.PODS: "/api/v1/pods",
    Kind.CONFIGURATIONS: akri.CONFIGURATIONS,
    Kind.INSTANCES: akri.INSTANCES,
}
NAME = "cam-abc123"
PATH, RESOURCE = instance_path(NAME), f"akri.sh/{NAME}"
SLOT_0, SLOT_1 = f"{NAME}-0", f"{NAME}-1"
_numbers = itertools.count()


class Clock:
    def __init__(self, monkeypatch):
        self._real, self._ahead = timezone.now, timedelta()
        monkeypatch.setattr(timezone, "now", lambda: self._real() + self._ahead)

    def advance(self, seconds):
        self._ahead += timedelta(seconds=seconds)


def reconcile(cluster):
    while reconciler.reconcile_due(cluster.pk):
        pass


def live_on(fleet, clock, seconds, silent=()):
    """Let time pass, in which the sources and all but the `silent` agents are heard from."""
    reconcile(fleet.cluster)
    clock.advance(seconds)
    fleet.apply(*(Heard(kind, SourceState.WATCHING) for kind in Kind))
    for name in fleet.reports.keys() - set(silent):
        fleet.publish(name)
    reconcile(fleet.cluster)


def open_findings():
    return sorted(Finding.objects.filter(closed_at=None).values_list("kind", "subject"))


def shown(slot):
    row = Slot.objects.get(name=slot)
    return row.fault or row.state


class Crash(BaseException):
    """The process dies."""


class Rig:
    """A camera shared by nodes `a` and `b`, with a capacity of 2."""

    def __init__(self, api, clock, *, old=False):
        self.api, self.clock, self.silent = api, clock, set()
        uid = api.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
        self.fleet = fleet.Fleet(kubeconfig=str(api.kubeconfig), uid=uid, allow_writes=True)
        self.a, self.b = ((OldAkriAgent if old else AkriAgent)(api, node, NAME) for node in "ab")
        if old:
            self.create(fleet.instance(NAME, ["a", "b"], capacity=2, old=True))
        for agent in (self.a, self.b):
            self.create(fleet.node(agent.node))
            self.fleet.reports[agent.node] = fleet.report({})
            if not old:
                agent.discover(properties={"UDEV_DEVNODE": "/dev/video0"})
        self.wait(0)

    def create(self, manifest):
        namespace = {} if manifest["kind"] == "Node" else {"namespace": "default"}
        return self.api.create(
            manifest | {"metadata": {"name": manifest["metadata"]["name"], **namespace}}
        )

    def clean_up(self):
        for path in LISTS.values():
            listed = self.api.get(path)
            for item in listed["items"]:
                item |= {
                    "apiVersion": listed["apiVersion"],
                    "kind": listed["kind"].removesuffix("List"),
                }
                if item["metadata"].get("finalizers"):
                    self.api.patch(item, {"metadata": {"finalizers": None}})
                if self.api.exists(item):
                    self.api.delete(item)

    @property
    def usage(self):
        return self.api.get(PATH)["spec"]["deviceUsage"]

    def set_usage(self, slot, value):
        """As with `kubectl patch`."""
        self.api.patch(PATH, {"spec": {"deviceUsage": {slot: value}}})

    def bind(self, node, resource=RESOURCE, name=None, **spec):
        """A pod that the node's report does not have."""
        manifest = fleet.pod(
            name or f"pod-{next(_numbers)}", limits={resource: 1}, node=node, **spec
        )
        for container in (*manifest["spec"]["containers"], *spec.get("initContainers", ())):
            container["image"] = "example.com/app"
        return self.create(manifest)

    def run(self, node, device_id, resource=RESOURCE, name=None):
        """A pod that the kubelet has given this id. Akri is not asked."""
        pod = self.bind(node, resource, name)
        grants = [{"container": "app", "devices": {resource: [device_id]}}]
        report, metadata = self.fleet.reports[node], pod["metadata"]
        report["listed"].append(
            {"namespace": "default", "name": metadata["name"], "grants": grants}
        )
        report["checkpointed"][metadata["uid"]] = copy.deepcopy(grants)
        return pod

    def end(self, pod):
        self.api.delete(pod)
        report = self.fleet.reports[pod["spec"]["nodeName"]]
        report["listed"] = [e for e in report["listed"] if e["name"] != pod["metadata"]["name"]]

    def silence(self, node):
        self.silent.add(node)
        self.fleet.silence(node)

    def wait(self, seconds):
        """Sync, and let time pass. Returns the open findings."""
        for kind, path in LISTS.items():
            self.fleet.relist(kind, self.api.get(path)["items"])
        for name in self.fleet.reports.keys() - self.silent:
            self.fleet.publish(name)
        live_on(self.fleet, self.clock, seconds, self.silent)
        return open_findings()

    def finding(self, kind):
        return Finding.objects.get(kind=kind, closed_at=None)

    def request(self, kind):
        return repairs.request(SYSTEM, self.finding(kind).pk, "It is in the way.")

    def carry_on(self, repair, meanwhile=lambda: None):
        """Run a worker. Each of its pauses lasts two seconds, and begins with `meanwhile()`."""
        rig = self

        class Stop:
            def is_set(self):
                return False

            def wait(self, _):
                meanwhile()
                if rig.api.exists(PATH):
                    rig.a.watch()
                    rig.b.watch()
                rig.wait(2)

        carry_on(repair.pk, Stop())
        repair.refresh_from_db()
        return repair

    def repair(self, kind):
        """Repair a finding, and return those that are open well after."""
        repair = self.carry_on(self.request(kind))
        assert repair.outcome == "done", repair.message
        return self.wait(GRACE + 1)

    def assert_usable(self, agent, slot):
        assert agent.claim(slot)
        assert self.usage[slot] == agent.node
        assert agent.release(slot)
        assert self.usage.get(slot) == ("" if isinstance(agent, OldAkriAgent) else None)
