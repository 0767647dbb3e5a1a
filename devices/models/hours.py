"""Device-hours whose charges are gone. They hold names, so they outlive teams and clusters."""

from django.db import models

NAMES = ("team", "organisation", "cluster", "namespace", "resource")


class KeptHours(models.Model):
    team = models.TextField()
    organisation = models.TextField(help_text="The team's parent at the time.")
    cluster = models.TextField()
    namespace = models.TextField()
    resource = models.TextField()
    since = models.DateTimeField()
    until = models.DateTimeField(db_index=True)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.team}: {self.resource} since {self.since}"


class RetiredCharge(KeptHours):
    """The held time of a charge whose team or cluster was deleted, until the retention ends."""

    amount = models.BigIntegerField()
    unseen_since = models.DateTimeField(null=True)


class DailyHours(KeptHours):
    """A total for one day in UTC. All of it was held between `since` and `until`."""

    day = models.DateField()
    hours = models.FloatField(default=0)
    uncertain_hours = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", *NAMES], name="one_daily_total")]
