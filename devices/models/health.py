"""A device's life from fault to return. These rows name devices by id, and so outlive them."""

from django.db import models

from devices.models.history import Historic
from devices.models.ledger import new_id
from devices.models.observed import Mirrored, unindexed_cluster


class NodeHealth(Mirrored):
    """The health check's queue, and what it remembers of a node. Its id is its findings' scope."""

    cluster = unindexed_cluster()
    digest = models.TextField(db_default="", help_text="Of all that could change the verdict.")
    node = models.TextField(help_text="Empty for the devices that several nodes share.")
    memory = models.TextField(db_default="{}", help_text="JSON that the last check left.")
    troubled = models.BooleanField(db_default=False, help_text="Then any change calls for a check.")
    due_at = models.DateTimeField(null=True)
    gone_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["cluster", "due_at"])]

    def __str__(self) -> str:
        return self.node


class FormerDevice(models.Model):
    """A device as it was when it left. The row goes if the device comes back."""

    id = models.TextField(primary_key=True, help_text="The Device's.")
    cluster = unindexed_cluster()
    source = models.TextField()
    key = models.TextField()
    name = models.TextField()
    resource = models.TextField()
    node = models.TextField()
    numa_nodes = models.JSONField()
    properties = models.JSONField()
    search = models.TextField()
    gone_at = models.DateTimeField()
    successor = models.TextField(db_default="", help_text="The id of the device in its place.")

    class Meta:
        indexes = [
            models.Index(fields=["-gone_at", "id"]),
            *(models.Index(fields=[name]) for name in ("name", "key", "successor")),
        ]

    def __str__(self) -> str:
        return self.name


class GpuTelemetry(Mirrored):
    """What dcgm-exporter last said of a device, whose id it has. A dead GPU says nothing more."""

    uuid = models.TextField()
    index = models.TextField()
    address = models.TextField()
    driver = models.TextField()
    xids = models.JSONField(help_text="Each with its code, and when it was first and last seen.")
    counters = models.JSONField(help_text="By metric, the memory errors that are not zero.")


class ServiceState(models.TextChoices):
    SUSPECT = "suspect"
    OUT_OF_SERVICE = "out_of_service", "Out of service"
    IN_REPAIR = "in_repair", "Sent for repair"
    BACK = "back", "Back in service"


OUT_OF_SERVICE = (ServiceState.OUT_OF_SERVICE, ServiceState.IN_REPAIR)


class ServiceRecord(Historic):
    """What operators have said of one position in a node, whichever device is in it."""

    id = models.TextField(primary_key=True, default=new_id)
    device_id = models.TextField(unique=True, help_text="Of the latest device in that position.")
    device = models.TextField()
    serial = models.TextField(help_text="A DRA device's UUID, which changes under the same name.")
    source = models.TextField()
    key = models.TextField()
    resource = models.TextField()
    node = models.TextField()

    state = models.TextField(choices=ServiceState)
    since = models.DateTimeField()
    author = models.TextField()
    note = models.TextField()
    ticket = models.TextField()
    version = models.IntegerField(default=0)
    applied = models.TextField(default="", help_text="`cordon` or `taint`, if ours is to undo.")
    simulation = models.TextField(default="", help_text="The id of the drain of its node.")

    class Meta:
        indexes = [models.Index(fields=["state"]), models.Index(fields=["node"])]

    def __str__(self) -> str:
        return f"{self.device}: {self.state}"


class ServiceEvent(models.Model):
    record = models.ForeignKey(ServiceRecord, models.CASCADE, related_name="events")
    at = models.DateTimeField()
    author = models.TextField()
    what = models.TextField(help_text="A state, `replaced`, `kept_off` or `let_on`.")
    device = models.TextField(help_text="The name of the device in that position at the time.")
    note = models.TextField()
    ticket = models.TextField(default="")

    class Meta:
        ordering = ["at", "id"]

    def __str__(self) -> str:
        return f"{self.device}: {self.what}"


class AlertTarget(models.Model):
    """What one Alertmanager has been told."""

    url = models.TextField(primary_key=True, help_text="Without its credentials.")
    due_at = models.DateTimeField(help_text="A worker takes its turn by putting this off.")
    sent_at = models.DateTimeField(null=True)
    digest = models.TextField(default="", help_text="Of the open findings at that time.")
    firing = models.JSONField(default=list, help_text="The alerts that are yet to be resolved.")
    error = models.TextField(default="", help_text="Why the last attempt failed.")

    def __str__(self) -> str:
        return self.url
