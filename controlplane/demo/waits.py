"""A waiting job at each stage. The one that NUMA alignment holds back is in `refusals`."""

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from controlplane.demo.gpu_fleet import GPU
from controlplane.demo.pods import make_pod
from controlplane.demo.site import Scene, Site
from devices.inventory import kueue, objects, scheduling, warnings
from devices.inventory.events import Kind
from devices.inventory.objects import Condition, Named, OwnerReference, PodStatus

STEPS_BETWEEN_TRIES = 200


class Waits(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._queue()
        self._unschedulable("research/detect", "Job", 4, {"pool": "l40s"})
        self._unschedulable("serving/summarise", "Deployment", 1, {"pool": "l4"})
        self._unschedulable("platform/burn-in", "Job", 8, {"kubernetes.io/hostname": "h100-4"})

        gated = make_pod(site, "speech/nightly-wer", "Job", {GPU: 1})
        gates = (Named("example.com/dataset-ready"),)
        site.put(Kind.PODS, replace(gated, spec=replace(gated.spec, scheduling_gates=gates)))

        bound = make_pod(site, "vision/label-studio", "Deployment", {"cpu": "500m"})
        pulling = objects.Waiting("ImagePullBackOff", 'Back-off pulling image "label-studio:v22"')
        containers = (objects.ContainerStatus(objects.ContainerState(waiting=pulling)),)
        status = PodStatus(start_time=timezone.now(), container_statuses=containers)
        site.put(
            Kind.PODS, objects.Pod(bound.metadata, replace(bound.spec, node_name="t4-1"), status)
        )

        notebook = make_pod(site, "course/notebooks", "StatefulSet", {GPU: 1})
        site.machines["t4-1"].start(notebook)
        one = {f"requests.{GPU}": "1"}
        spec, used = scheduling.QuotaSpec(one), scheduling.QuotaStatus(one)
        site.put(Kind.QUOTAS, scheduling.ResourceQuota(site.metadata("gpus", "course"), spec, used))
        self.step()

    def step(self) -> None:
        if self.site.steps % STEPS_BETWEEN_TRIES == 0:
            refusal = warnings.Event(
                self.site.metadata("notebooks.quota", "course"),
                warnings.InvolvedObject("StatefulSet", "notebooks"),
                "FailedCreate",
                f'pods "notebooks-1" is forbidden: exceeded quota: gpus, requested: {GPU}=1',
                last_timestamp=timezone.now(),
            )
            self.site.put(Kind.WARNINGS, refusal)

    def _unschedulable(self, workload: str, kind: str, gpus: int, nodes: dict[str, str]) -> None:
        pod = make_pod(self.site, workload, kind, {GPU: gpus})
        said = f"0/{len(self.site.machines)} nodes are available: Insufficient {GPU}."
        status = PodStatus(conditions=(Condition("PodScheduled", "False", "Unschedulable", said),))
        spec = replace(pod.spec, node_selector=nodes)
        self.site.put(Kind.PODS, objects.Pod(pod.metadata, spec, status))

    def _queue(self) -> None:
        site = self.site
        site.put(
            Kind.FLAVORS,
            kueue.ResourceFlavor(site.metadata("h100"), kueue.FlavorSpec({"pool": "h100"})),
        )
        quotas = kueue.FlavorQuotas("h100", (kueue.ResourceQuota(GPU, 16, 8),))
        usage = kueue.FlavorUsage("h100", (kueue.ResourceUsage(GPU, 22, 6),))
        spec = kueue.ClusterQueueSpec((kueue.ResourceGroup((quotas,)),), "ai-lab")
        status = kueue.ClusterQueueStatus((), (usage,), 1)
        site.put(Kind.CLUSTER_QUEUES, kueue.ClusterQueue(site.metadata("research"), spec, status))
        local = kueue.LocalQueue(
            site.metadata("training", "research"), kueue.LocalQueueSpec("research")
        )
        site.put(Kind.LOCAL_QUEUES, local)

        worker = make_pod(site, "research/long-context", "Pod", {GPU: 4}).spec
        pods = kueue.PodSet(kueue.PodTemplate(spec=msgspec.to_builtins(worker)), "worker", 4)
        owner = OwnerReference("PyTorchJob", "long-context", controller=True)
        said = f"insufficient unused quota for {GPU} in flavor h100, 14 more needed"
        workload = kueue.Workload(
            site.metadata("pytorchjob-long-context", "research", owner_references=(owner,)),
            kueue.WorkloadSpec((pods,), "training"),
            kueue.WorkloadStatus((Condition("QuotaReserved", "False", "WaitingForQuota", said),)),
        )
        site.put(Kind.QUEUED, workload)
