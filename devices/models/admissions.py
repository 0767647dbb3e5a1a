"""Pods that a kubelet refused, and why, as of that moment."""

from django.db import models

from devices.models.clusters import Cluster


class Explanation(models.Model):
    """A runaway Deployment is refused thousands of times alike, so its pods share one of these."""

    id = models.TextField(primary_key=True, help_text="The digest of its body.")
    body = models.TextField(help_text="A Verdict as JSON, with every pod named.")
    used_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.id


class Rejection(models.Model):
    id = models.TextField(primary_key=True)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    uid = models.TextField()
    namespace = models.TextField()
    pod = models.TextField()
    owner_kind = models.TextField()
    owner_name = models.TextField()
    node = models.TextField()
    reason = models.TextField()
    message = models.TextField(help_text="The kubelet's.")
    group = models.TextField(help_text="Equal for one cluster, owner, node and reason.")
    at = models.DateTimeField()

    explanation = models.ForeignKey(
        Explanation, models.DO_NOTHING, null=True, db_constraint=False, related_name="rejections"
    )
    pending = models.BooleanField(help_text="Its node was not known well enough to explain it yet.")
    witnessed = models.BooleanField(help_text="It was explained as it happened, not afterwards.")
    agrees = models.BooleanField(null=True, help_text="With the kubelet; null if we cannot say.")

    class Meta:
        indexes = [
            models.Index(fields=["-at", "id"]),
            models.Index(fields=["group", "at"]),
            models.Index(fields=["uid"]),
            models.Index(fields=["node"], condition=models.Q(pending=True), name="unexplained"),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.pod}"
