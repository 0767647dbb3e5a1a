"""How busy GPUs really are, as each cluster's Prometheus tells it."""

from django.db import models

from devices.models.clusters import Cluster
from devices.models.observed import Mirrored


class Prometheus(models.Model):
    SEALED_AS = "Prometheus credential"

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="prometheus")
    url = models.TextField()
    credential = models.TextField(help_text="An Authorization header, sealed; or empty.")
    ca_certificate = models.TextField()
    labels = models.JSONField(help_text="What marks this cluster's series among others'.")

    asked_at = models.DateTimeField(null=True)
    read_at = models.DateTimeField(null=True)
    error = models.TextField(default="", help_text="Why the last attempt failed.")

    def __str__(self) -> str:
        return self.url


class GpuUsage(Mirrored):
    """Of a device that had a sample at the last reading. It has the device's id."""

    percent = models.IntegerField()
    idle_since = models.DateTimeField(null=True)


class IdleHold(Mirrored):
    """A pod that held an idle GPU at the last reading."""

    device_id = models.TextField()
    namespace = models.TextField()
    pod = models.TextField()
    pod_uid = models.TextField()
    since = models.DateTimeField(help_text="Both idle and held by this pod from then on.")

    class Meta:
        indexes = [models.Index(fields=["since", "id"])]
