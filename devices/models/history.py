"""Who held what, and when we could not tell. Times are those at which we saw a change."""

from django.db import models

from devices.models.clusters import Cluster

STILL_OPEN = models.Q(until=None)


class Holding(models.Model):
    """One holder's time in one slot, or on one set of pinned CPUs."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
    place = models.TextField(help_text="The device's id; for CPUs, the node's.")
    slot_id = models.TextField(help_text="Empty for CPUs.")
    slot = models.TextField()
    device = models.TextField()
    resource = models.TextField()
    cpus = models.TextField(help_text="Each id between commas: `,2,3,`.")

    node = models.TextField()
    namespace = models.TextField()
    pod = models.TextField(help_text="Empty for a booking of Akri's that no pod explains.")
    pod_uid = models.TextField()
    container = models.TextField()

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


class Gap(models.Model):
    """A time in which a node's agent was silent, or the whole cluster went unobserved."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+", db_index=False)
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
