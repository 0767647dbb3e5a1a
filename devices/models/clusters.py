"""Clusters, and how their sync is going."""

from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from devices.inventory.events import SourceState

# Sync hears from a live source about every ten seconds.
SOURCE_TTL = timedelta(seconds=45)
FAILED = (SourceState.FAILING, SourceState.FORBIDDEN, SourceState.PAUSED)


class Cluster(models.Model):
    SEALED_AS = "kubeconfig"

    name = models.SlugField(max_length=100, unique=True)
    uid = models.TextField(default="", help_text="Its kube-system namespace's, once reached.")
    kubeconfig = models.TextField(default="", help_text="A path; empty for kubectl's rules.")
    context = models.TextField(default="")
    credential = models.TextField(default="", help_text="An upload, sealed; replaces those two.")
    credential_expires_at = models.DateTimeField(null=True)
    server = models.TextField(default="", help_text="The upload's address, to show.")
    metered_since = models.DateTimeField(
        default=timezone.now, help_text="Its capacity, and pods of no team, count from then."
    )
    demo = models.BooleanField(default=False)
    paused = models.BooleanField(default=False)
    allow_writes = models.BooleanField(default=False)
    auto_repair = models.BooleanField(default=False, help_text="Free leaked slots unasked.")
    on_command_line = models.BooleanField(default=False, help_text="Named at the last start.")
    writes_by_flag = models.BooleanField(default=False, help_text="Writes end with the flag.")
    writes_forbidden = models.BooleanField(
        default=False, help_text="Only an administrator can turn writes on again, not the flag."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class RemovedCluster(models.Model):
    """What is kept of a cluster, for its history and in case it is added again."""

    name = models.TextField()
    uid = models.TextField()
    removed_at = models.DateTimeField()
    namespaces = models.JSONField(help_text="The name of the team that owned each.")
    writes_forbidden = models.BooleanField()

    def __str__(self) -> str:
        return self.name


class Installation(models.Model):
    """One row, which says where this database lives. A copy finds itself somewhere else."""

    home = models.TextField()

    def __str__(self) -> str:
        return self.home


class SyncSource(models.Model):
    """One kind of object in one cluster. Every cluster has a row for every Kind."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="sources")
    kind = models.TextField()
    state = models.TextField(default=SourceState.PENDING.value)
    detail = models.TextField(default="")
    cursor = models.TextField(default="")
    listed_at = models.DateTimeField(null=True, help_text="When a list was last stored whole.")
    heard_at = models.DateTimeField(null=True, help_text="When it was last known to be current.")

    class Meta:
        db_table = "devices_source"
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["cluster", "kind"], name="one_source")]

    def __str__(self) -> str:
        return f"{self.kind}: {self.state}"

    @property
    def failed(self) -> bool:
        return self.state in FAILED

    def is_current(self, now: datetime) -> bool:
        return not self.failed and self.heard_at is not None and now - self.heard_at < SOURCE_TTL

    @staticmethod
    def lapsed(now: datetime) -> models.Q:
        """A filter for those that are not current."""
        unheard = models.Q(heard_at=None) | models.Q(heard_at__lte=now - SOURCE_TTL)
        return unheard | models.Q(state__in=FAILED)


class Problem(models.Model):
    """An object, or a part of a node's report, that could not be read."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="problems")
    kind = models.TextField(help_text="The source's.")
    key = models.TextField(help_text="The object's, within its source.")
    subject = models.TextField()
    message = models.TextField()
    seen_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["kind", "subject", "id"]
        indexes = [models.Index(fields=["cluster", "kind", "key"])]

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}"


class SyncLease(models.Model):
    """The right to write a cluster's observed rows. Each new holder raises the epoch."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True)
    epoch = models.BigIntegerField(default=0)
    expires_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"cluster {self.cluster_id}, epoch {self.epoch}"
