from django.db import models


class Consumer(models.Model):
    """Whoever a limit applies to. What it uses also counts against each of its ancestors.

    Write it only through `limits` and `consumers`: saving a stale copy would lower its generation.
    """

    name = models.CharField(max_length=100, unique=True)
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")
    family = models.BigIntegerField(db_index=True, help_text="Its topmost ancestor's id.")
    limits = models.JSONField(default=dict, help_text="Resource name or pattern to amount.")
    extras = models.JSONField(default=list, help_text="Changes to limits that hold for a time.")
    generation = models.BigIntegerField(default=0, help_text="Rises when a check goes stale.")

    def __str__(self) -> str:
        return self.name
