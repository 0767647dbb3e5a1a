"""Three GPUs with a past: one has just died, one was replaced, and one keeps failing its pods."""

import uuid
from datetime import datetime, timedelta

from django.utils import timezone
from msgspec.structs import replace

from controlplane.demo.gpu_fleet import GPU
from controlplane.demo.site import Scene
from devices.access import SYSTEM
from devices.findings.services import settle
from devices.health.queries import evidence
from devices.health.rules import reports
from devices.health.rules.dcgm import XID, Readings
from devices.health.rules.evidence import Memory, NodeEvidence, Trouble
from devices.health.services import checks, positions, records, telemetry
from devices.inventory.durations import HOUR
from devices.models import (
    Device,
    Finding,
    FormerDevice,
    Holding,
    NodeHealth,
    ServiceEvent,
    ServiceRecord,
)
from devices.models.observed import stable_id
from devices.repairs.rules.faults import Statement
from devices.utilisation.rules import Series

BUSES = ("18", "2A", "3A", "5D", "9A", "AB", "BA", "DB")
TICKET = "https://tickets.example.com/OPS-4127"
CRASH = "failed with exit code 134"


class ServiceStories(Scene):
    """Their past is written into the ledgers. The findings are the health check's own."""

    def declare(self) -> None:
        self._now, cluster = timezone.now(), self.site.cluster
        gpus = Device.objects.filter(cluster=cluster, resource=GPU).order_by("order")
        dead = gpus.get(node="h100-4", slots__healthy=False)
        if ServiceRecord.objects.filter(cluster=cluster).exists():
            return
        self._export(list(gpus), dead, 79, self._now - timedelta(minutes=1))
        self._held(dead, "research/pretrain", self._now - 3 * HOUR, self._now, CRASH)
        self._replaced(gpus.filter(node="h100-2")[5])
        self._unlucky(list(gpus.filter(node="dev-1")))
        NodeHealth.objects.filter(cluster=cluster).update(due_at=self._now)

    def _export(
        self, gpus: list[Device], ailing: Device | FormerDevice, xid: int, at: datetime
    ) -> None:
        """As dcgm-exporter would describe these GPUs."""
        seen: dict[str, int] = {}
        identities = []
        for gpu in gpus:
            index = seen[gpu.node] = seen.get(gpu.node, -1) + 1
            labels = {"UUID": gpu.name, "gpu": str(index), "DCGM_FI_DRIVER_VERSION": "570.133.20"}
            identities.append(Series(labels | {"pci_bus_id": f"00000000:{BUSES[index % 8]}:00.0"}))
        own = {"UUID": ailing.name}
        rows = Series(own | {"__name__": "DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS"}, (0, "8"))
        error = Series(own | {"__name__": XID}, values=[(at.timestamp(), str(xid))])
        telemetry.record(self.site.cluster.pk, Readings(identities, [rows] * (xid != 79), [error]))

    def _held(
        self,
        gpu: Device | FormerDevice,
        workload: str,
        since: datetime,
        until: datetime,
        ending: str,
    ) -> None:
        namespace, _, name = workload.partition("/")
        Holding.objects.create(
            cluster=self.site.cluster,
            place=gpu.pk,
            slot_id=stable_id(gpu.pk, gpu.name),
            slot=gpu.name,
            device=gpu.name,
            resource=GPU,
            node=gpu.node,
            namespace=namespace,
            pod=f"{name}-{self.site.suffix()}",
            pod_uid=str(uuid.uuid4()),
            container="main",
            since=since,
            until=until,
            workload=f"Job/{name}",
            ending=ending,
            crashed=ending == CRASH,
        )

    def _replaced(self, new: Device) -> None:
        cluster, failed_at = self.site.cluster, self._now - 22 * HOUR
        name = f"GPU-{uuid.UUID(int=self.site.random.getrandbits(128))}"
        key = new.key.replace(new.name, name)
        old = FormerDevice.objects.create(
            **{
                field: getattr(new, field)
                for field in ("source", "resource", "node", "numa_nodes", "properties")
            },
            id=stable_id(cluster.name, new.source, key),
            cluster=cluster,
            key=key,
            name=name,
            search=new.search.replace(new.name.lower(), name.lower()),
            gone_at=failed_at + 16 * HOUR,
        )
        alike = list(
            Device.objects.filter(cluster=cluster, node=new.node, resource=GPU).order_by("order")
        )
        self._export(
            [Device(name=name, node=new.node) if d == new else d for d in alike], old, 48, failed_at
        )
        self._held(old, "vision/segment", failed_at - 2 * HOUR, failed_at, CRASH)

        said = Statement("Device plugin", f"It does not offer {name} as healthy.")
        trouble = Trouble(since=failed_at, device_id=old.pk, statements=(said,), raised=True)
        node = NodeEvidence(name=old.node, former=tuple(evidence.units_of([old])))
        memory = Memory({f"device {old.pk}": trouble})
        found = reports.findings(
            node, memory, lambda at: evidence.history(cluster, node, at), self._now
        )
        settle(cluster.pk, checks.ORIGIN, [old.pk], [replace(each, scope=old.pk) for each in found])
        Finding.objects.filter(scope=old.pk).update(
            opened_at=failed_at, closed_at=failed_at + 17 * HOUR
        )

        records.mark(
            SYSTEM, old.pk, "out_of_service", note="Uncorrected memory errors.", ticket=TICKET
        )
        records.mark(SYSTEM, old.pk, "in_repair", note="The vendor is sending a new module.")
        positions.succeed(old.pk, new.pk)
        record, _ = records.mark(SYSTEM, new.pk, "back", note="It passed dcgmi diag -r 3.")
        for event, hours in zip(
            ServiceEvent.objects.filter(record=record), (0.5, 3, 16.9, 19), strict=True
        ):
            ServiceEvent.objects.filter(pk=event.pk).update(at=failed_at + hours * HOUR)
        ServiceRecord.objects.filter(pk=record).update(since=failed_at + 19 * HOUR)

    def _unlucky(self, gpus: list[Device]) -> None:
        unlucky = next(gpu for gpu in gpus if not gpu.slots.filter(state="held").exists())
        workloads = ("vision/augment", "speech/align", "research/sweep", "vision/augment")
        for gpu in gpus:
            for day, workload in enumerate(workloads, start=3):
                since = self._now - 24 * day * HOUR
                self._held(
                    gpu, workload, since, since + HOUR, CRASH if gpu == unlucky else "succeeded"
                )
        records.mark(SYSTEM, unlucky.pk, "out_of_service", note="Jobs keep crashing on it.")
