"""What the census finds: a workload that waits, and how to explain it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from devices.inventory.objects import Pod
from devices.inventory.quantity import is_extended
from devices.waiting.rules.creation import Controller
from devices.waiting.rules.diagnosis import Diagnosis, Stage

Workload = tuple[str, str, str]  # a namespace, a kind and a name
# Takes a workload's namespace, kind and name. Gives None if it is gone. Raises Unavailable.
ReadController = Callable[[str, str, str], Controller | None]


@dataclass(kw_only=True, slots=True)
class Waiter:
    workload: Workload
    stage: Stage  # as far as it is known without explaining
    since: datetime | None
    pods: int | None = None
    pod: str = ""
    wants_devices: bool
    message: str
    shape: str
    explain: Callable[[], Diagnosis]
    unschedulable: bool = False  # on the scheduler's word


def workload_of(pod: Pod) -> Workload:
    return pod.metadata.namespace, *pod.owner


def wants_devices(pod: Pod) -> bool:
    return bool(pod.spec.resource_claims) or any(map(is_extended, pod.spec.requests()))
