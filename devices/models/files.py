"""Which objects were last stated in a file."""

from django.db import models


class AppliedObject(models.Model):
    """It goes by the object's name, since the next apply would overwrite a namesake too."""

    id = models.TextField(primary_key=True, help_text="A hash of its kind and name.")
    kind = models.TextField()
    title = models.TextField()
    file = models.TextField()
    set = models.TextField(help_text="The files that are applied, and pruned, together.")
    made = models.TextField(
        help_text="If an apply made the object, what tells it from a namesake; otherwise empty."
    )
    applied_by = models.TextField()
    applied_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["kind", "id"]), models.Index(fields=["title", "id"])]

    def __str__(self) -> str:
        return self.title
