"""Device-hours and their price. These rows hold names, so they outlive teams and clusters."""

from django.db import models

from devices.models.ledger import new_id

NAMES = ("team", "cluster", "namespace", "resource", "model")
CAPACITY = "capacity"  # in place of a resource: all the GPUs that a cluster has


class Account(models.Model):
    """What hours are added up by. Its id is a hash of its names."""

    id = models.TextField(primary_key=True)
    team = models.TextField(db_index=True, help_text="Empty if no team owned the namespace.")
    organisation = models.TextField(help_text="The team's last parent.")
    cluster = models.TextField()
    namespace = models.TextField()
    resource = models.TextField()
    model = models.TextField(help_text="A GPU's; otherwise empty.")

    def __str__(self) -> str:
        return f"{self.cluster}/{self.namespace}: {self.resource}"


class UsageRecord(models.Model):
    """A time in which one pod or ResourceClaim held a constant amount.

    Booking adds the time from `unbooked_since` to the daily totals. If the record later turns out
    to have ended before that, the next booking is negative.
    """

    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    key = models.TextField(db_index=True, help_text="The cluster's id and the object's UID.")
    workload = models.TextField(help_text="A hash of a pod's owner; empty for a claim.")
    node_id = models.TextField()
    amount = models.BigIntegerField()
    gpus = models.FloatField(help_text="The amount in whole GPUs.")
    since = models.DateTimeField()
    until = models.DateTimeField(null=True, db_index=True)
    unseen_since = models.DateTimeField(
        null=True, help_text="If set, it ended at an unknown time between this and `until`."
    )
    unbooked_since = models.DateTimeField(null=True, help_text="Null once all is booked.")

    class Meta:
        indexes = [
            models.Index(
                fields=["account", "unbooked_since", "until", "unseen_since", "amount", "gpus"],
                condition=models.Q(unbooked_since__isnull=False),
                name="unbooked_usage",
            ),
            models.Index(
                fields=["workload", "until", "account", "gpus"],
                name="gpus_by_workload",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.key} since {self.since}"


class DailyHours(models.Model):
    """A total for one day in UTC, or for the part of it on either side of a change of rate.

    All of it was held between `since` and `until`.
    """

    id = models.TextField(primary_key=True)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", db_index=False)
    since = models.DateTimeField(db_index=True)
    until = models.DateTimeField()
    hours = models.FloatField()
    gpu_hours = models.FloatField()
    uncertain_hours = models.FloatField()

    def __str__(self) -> str:
        return f"{self.hours} hours since {self.since}"


class Checkpoint(models.Model):
    """When some periodic work was last done. Updating the row takes the next turn."""

    name = models.TextField(primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Rate(models.Model):
    """The price of one GPU for one hour, until the model's next rate starts."""

    id = models.TextField(primary_key=True, default=new_id)
    model = models.TextField()
    per_hour = models.TextField(help_text="A decimal. SQLite would store a number as a float.")
    since = models.DateTimeField()
    author = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["model", "since"], name="one_rate")]

    def __str__(self) -> str:
        return f"{self.model} from {self.since:%Y-%m-%d %H:%M} UTC"


class ClosedMonth(models.Model):
    month = models.TextField(primary_key=True, help_text="Such as 2026-03.")
    body = models.TextField(help_text="Its statement, as JSON.")

    def __str__(self) -> str:
        return self.month
