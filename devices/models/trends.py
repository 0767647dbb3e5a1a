"""How many GPUs were in which state over time, as means."""

from django.db import models

LEVELS = ("capacity", "held", "busy", "idle", "stranded", "out_of_service", "waiting")


class Rollup(models.Model):
    """One model's GPUs in one cluster during one step, averaged over the time that was observed."""

    id = models.TextField(primary_key=True)
    step = models.IntegerField(help_text="In seconds.")
    at = models.DateTimeField(help_text="When the step began.")
    cluster = models.TextField()
    team = models.TextField(help_text="Empty for the whole cluster.")
    model = models.TextField()
    observed = models.FloatField(help_text="Seconds; 0 if the cluster was out of reach.")

    capacity = models.FloatField()
    held = models.FloatField()
    busy = models.FloatField()
    idle = models.FloatField()
    stranded = models.FloatField()
    out_of_service = models.FloatField()
    waiting = models.FloatField()
    waits = models.JSONField(help_text="A histogram of the waits that ended in it.")

    class Meta:
        indexes = [models.Index(fields=["step", "team", "at"]), models.Index(fields=["step", "at"])]

    def __str__(self) -> str:
        return f"{self.model} at {self.at}"
