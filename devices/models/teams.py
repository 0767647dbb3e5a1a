"""Teams, the namespaces that they own, and the ledger of their quota."""

from datetime import datetime, timedelta

from django.db import models

from devices.models.clusters import Cluster
from devices.models.ledger import new_id
from quotas.models import Consumer

PROBE_TTL = timedelta(seconds=60)
OPEN = models.Q(closed_at=None)


class Mode(models.TextChoices):
    """What the webhook does with a pod that would pass a limit."""

    OFF = "off"
    WARN = "warn"
    ENFORCE = "enforce"


class Team(Consumer):
    """An organisation is a team that is the parent of others."""

    mode = models.TextField(choices=Mode, default=Mode.ENFORCE)
    version = models.IntegerField(default=1, help_text="Rises with each edit.")
    surveyed = models.BigIntegerField(default=-1, help_text="The generation last sampled.")


class NamespaceOwner(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="namespaces")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    name = models.CharField(max_length=63)
    since = models.DateTimeField(auto_now_add=True)

    probed_at = models.DateTimeField(null=True, help_text="When a dry run was last sent.")
    reached_at = models.DateTimeField(null=True, help_text="Empty unless the last one arrived.")
    probe_error = models.TextField(default="")

    class Meta:
        ordering = ["cluster_id", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_owner")]

    def __str__(self) -> str:
        return f"{self.cluster}/{self.name}"

    def is_guarded(self, now: datetime) -> bool:
        """Whether its pods are known to pass through the webhook."""
        return self.reached_at is not None and now - self.reached_at < PROBE_TTL


class Reservation(models.Model):
    """Quota held ahead of its pods. Its Charges are the part that no pod draws on."""

    id = models.TextField(primary_key=True, default=new_id)
    team = models.ForeignKey(Team, models.CASCADE, related_name="reservations", db_index=False)
    key = models.TextField()
    resources = models.JSONField()
    author = models.TextField()
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "key"], name="one_reservation")]
        indexes = [models.Index(fields=["expires_at"], condition=OPEN, name="open_reservations")]

    def __str__(self) -> str:
        return self.key

    @property
    def ttl_seconds(self) -> int:
        return round((self.expires_at - self.created_at).total_seconds())

    def state_at(self, now: datetime) -> str:
        if self.closed_at is not None and self.closed_at < self.expires_at:
            return "released"
        return "active" if now < self.expires_at else "expired"


class Loan(models.Model):
    """An extra amount on one of a team's limits, for a time. `Consumer.extras` repeats it."""

    id = models.TextField(primary_key=True, default=new_id)
    team = models.ForeignKey(Team, models.CASCADE, related_name="loans")
    lender = models.ForeignKey(Team, models.CASCADE, null=True, related_name="lent")
    resource = models.TextField()
    amount = models.BigIntegerField()
    since = models.DateTimeField()
    until = models.DateTimeField()
    note = models.TextField()
    author = models.TextField()
    due_at = models.DateTimeField(
        null=True, db_index=True, help_text="Its start or end, whichever is yet to be announced."
    )

    def __str__(self) -> str:
        return f"{self.amount} {self.resource} for {self.team}"

    def state_at(self, now: datetime) -> str:
        return "ended" if now >= self.until else "active" if now >= self.since else "scheduled"


class ChargeState(models.TextChoices):
    RESERVED = "reserved"
    ADMITTED = "admitted"  # the webhook allowed it, and sync has not seen it yet
    PENDING = "pending"
    HELD = "held"


class Charge(models.Model):
    """What one object or reservation takes of one resource. Usage is the sum of the open ones."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="charges", db_index=False)
    key = models.TextField(help_text="The cluster's id and object's UID, or a reservation's id.")
    resource = models.TextField()
    amount = models.BigIntegerField()
    state = models.TextField(choices=ChargeState)

    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="+")
    kind = models.TextField(help_text="Pod, Reservation, or another kind of object.")
    namespace = models.TextField()
    name = models.TextField()
    draws_on = models.TextField(help_text="The key of the team's reservation that it names.")
    for_pod = models.TextField(
        default="",
        help_text="The key of the pod whose extended resource this claim says it serves.",
    )
    via_claim = models.TextField(
        default="", help_text="The name of the claim that serves this pod's extended resources."
    )

    opened_at = models.DateTimeField()
    held_since = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True, help_text="A reservation's.")
    closed_at = models.DateTimeField(null=True)
    reason = models.TextField(help_text="Why it was closed.")

    class Meta:
        # Claims read only partial indexes, so closed charges do not slow them.
        constraints = [
            models.UniqueConstraint(fields=["key", "resource"], condition=OPEN, name="one_charge")
        ]
        indexes = [
            models.Index(
                fields=["team", "resource", "state", "expires_at", "amount", "closed_at"],
                condition=OPEN,
                name="open_charges",
            ),
            models.Index(
                fields=["cluster", "namespace", "name"],
                condition=OPEN & models.Q(cluster__isnull=False),
                name="open_charges_by_place",
            ),
            models.Index(fields=["namespace", "name", "id"], condition=OPEN, name="listed_charges"),
            models.Index(
                fields=["team"],
                condition=OPEN & ~models.Q(for_pod="", via_claim=""),
                name="paired_charges",
            ),
            models.Index(
                fields=["closed_at"],
                condition=models.Q(closed_at__isnull=False),
                name="closed_charges",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name}: {self.amount} {self.resource}"

    @property
    def uid(self) -> str:
        return self.key.partition("/")[2]


class UsageSample(models.Model):
    """A team's usage of one limit or resource, with its children's. It holds until the next."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="samples", db_index=False)
    resource = models.TextField()
    at = models.DateTimeField(help_text="The start of an interval in which usage changed.")
    used = models.BigIntegerField()
    held = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["team", "resource", "at"], name="one_sample")
        ]

    def __str__(self) -> str:
        return f"{self.used} {self.resource}"


class Denial(models.Model):
    """A run of pods of one controller that the webhook has turned away."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    namespace = models.TextField()
    owner_kind = models.TextField()
    owner_name = models.TextField()
    count = models.BigIntegerField(default=0)
    message = models.TextField()
    last_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "namespace", "owner_kind", "owner_name"], name="one_denial"
            )
        ]

    def __str__(self) -> str:
        return f"{self.owner_kind} {self.namespace}/{self.owner_name}"
