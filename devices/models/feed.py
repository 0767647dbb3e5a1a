"""The live feed. It is a table because channel layers drop messages."""

from django.db import models


class FeedHead(models.Model):
    """The last number given out in a stream. Taking the next one locks it until commit."""

    stream = models.TextField(primary_key=True, help_text="A cluster's id, or `global`.")
    sequence = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.stream} at {self.sequence}"


class Change(models.Model):
    """What one transaction changed, by name and never by content."""

    stream = models.TextField()
    sequence = models.BigIntegerField()
    topics = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stream", "sequence"], name="one_change")]

    def __str__(self) -> str:
        return f"{self.stream} {self.sequence}"
