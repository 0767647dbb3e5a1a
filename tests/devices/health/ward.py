"""GPU nodes whose devices fail, with the checks run on a clock that the test moves."""

from django.utils import timezone

from devices.findings import services as findings
from devices.health.services import checks
from devices.inventory.events import Heard, Kind, SourceState
from devices.models import Device
from tests.devices.repairs.rig import reconcile
from tests.support.fleet import GPU, pod


class Ward:
    def __init__(self, fleet, clock, api):
        self.fleet, self.clock, self.api = fleet, clock, api
        self.nodes, self.silent = {}, set()

    def add(self, name="gpu-a", devices=None, **options):
        self.nodes[name] = self.fleet.add_node(name, devices, **options)
        self.check()
        return self.nodes[name]

    def check(self):
        while checks.check_due(self.fleet.cluster.pk):
            pass
        reconcile(self.fleet.cluster)

    def wait(self, seconds=11):
        """Returns the kind and subject of each finding that is listed afterwards."""
        self.check()
        self.clock.advance(seconds)
        self.fleet.apply(*(Heard(kind, SourceState.WATCHING) for kind in Kind))
        for name in self.fleet.reports.keys() - self.silent:
            self.fleet.publish(name)
        self.check()
        findings.tidy()
        return sorted((each["kind"], each["subject"]) for each in self.api.results("findings/"))

    def finding(self, **filters):
        [only] = self.api.results("findings/", **filters)
        return only

    def offer(self, healthy, unhealthy=(), node="gpu-a"):
        """The plugin's list of GPUs changes. Ids end in a digit, of which 2 and 3 are on NUMA 1."""
        self.fleet.reports[node]["devices"] = [
            {"resource": GPU, "id": pk, "numaNodes": [int(pk[-1]) // 2], "healthy": pk in healthy}
            for pk in (*healthy, *unhealthy)
        ]
        self.count(len(healthy) + len(unhealthy), len(healthy), node)
        self.fleet.publish(node)

    def fail(self, *ids, node="gpu-a"):
        every = [each["id"] for each in self.fleet.reports[node]["devices"]]
        self.offer([pk for pk in every if pk not in ids], ids, node)

    def count(self, capacity, allocatable, node="gpu-a", resource=GPU):
        status = self.nodes[node]["status"]
        status["capacity"][resource] = str(capacity)
        status["allocatable"][resource] = str(allocatable)
        self.fleet.put(self.nodes[node])

    def ready(self, status, node="gpu-a", *others):
        self.nodes[node]["status"]["conditions"] = [{"type": "Ready", "status": status}, *others]
        self.fleet.put(self.nodes[node])

    def run(self, name, *ids, namespace="ml", node="gpu-a", job=None):
        manifest = pod(name, namespace=namespace, gpus=len(ids), owner=("Job", job or name))
        return self.fleet.run(manifest, node, devices={GPU: list(ids)})

    def finish(self, running, exit_code=0, reason="Error", **metadata):
        state = {"terminated": {"exitCode": exit_code, "reason": reason}}
        phase = "Failed" if exit_code else "Succeeded"
        running["status"] = {"phase": phase, "containerStatuses": [{"state": state}]}
        running["metadata"] |= metadata
        self.fleet.put(running)
        self.fleet.end(running)

    def restart(self, running, times, reason="Error", container="app"):
        last = {"exitCode": 139, "reason": reason, "finishedAt": timezone.now().isoformat()}
        status = {"name": container, "restartCount": times, "lastState": {"terminated": last}}
        running["status"] = {"phase": "Running", "containerStatuses": [status]}
        self.fleet.put(running)
        return running

    def mark(self, device, state, **more):
        response = self.api.post("service-records/", {"device": device, "state": state} | more)
        assert response.status_code == 201, response.content
        return response.json()

    def id_of(self, name):
        return Device.objects.get(name=name).pk
