"""Who held what, and when we could not tell. Times are those at which we saw a change."""

from django.db import models

from devices.models.clusters import Cluster, RemovedCluster

STILL_OPEN = models.Q(until=None)


class Historic(models.Model):
    """A row that outlives its cluster: it then belongs to the record of the removal."""

    cluster = models.ForeignKey(
        Cluster, models.SET_NULL, null=True, related_name="+", db_index=False
    )
    removed = models.ForeignKey(
        RemovedCluster, models.PROTECT, null=True, related_name="+", db_index=False
    )

    class Meta:
        abstract = True


class Holding(Historic):
    """One holder's time in one slot, or on one set of pinned CPUs."""

    place = models.TextField(help_text="The device's id; for CPUs, the node's.")
    slot_id = models.TextField(help_text="Empty for CPUs.")
    slot = models.TextField()
    device = models.TextField()
    resource = models.TextField()
    model = models.TextField(db_default="", help_text="A GPU's; otherwise empty.")
    cpus = models.TextField(help_text="Each id between commas: `,2,3,`.")

    node = models.TextField()
    namespace = models.TextField()
    pod = models.TextField(help_text="Empty for a booking of Akri's that no pod explains.")
    pod_uid = models.TextField()
    container = models.TextField()
    # Written when the pod ends, since it is soon gone.
    workload = models.TextField(db_default="", default="", help_text="`Job/train`.")
    ending = models.TextField(db_default="", default="", help_text="In words.")
    crashed = models.BooleanField(
        db_default=False, default=False, help_text="It failed, and a device could be the cause."
    )
    looped_at = models.DateTimeField(
        null=True, help_text="When a container that keeps restarting last crashed."
    )

    since = models.DateTimeField()
    until = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["-since", "-id"]),
            models.Index(fields=["place", "-since"]),
            models.Index(fields=["place"], condition=STILL_OPEN, name="open_holdings"),
            *(models.Index(fields=[name]) for name in ("slot", "slot_id", "device", "node", "pod")),
        ]

    def __str__(self) -> str:
        return f"{self.slot}: {self.pod or self.node}"


class Gap(Historic):
    """A time in which a node's agent was silent, or the whole cluster went unobserved."""

    node = models.TextField(help_text="Empty for the whole cluster.")
    since = models.DateTimeField()
    until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["node", "cluster"])]
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "node"], condition=STILL_OPEN, name="one_open_gap"
            )
        ]

    def __str__(self) -> str:
        return f"{self.node or 'cluster'} since {self.since}"


class Coverage(models.Model):
    """How far a cluster was observed. After a crash, this is where the gap begins."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"until {self.until}"
