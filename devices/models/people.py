"""Roles and API tokens, for Django's users."""

from django.conf import settings
from django.db import models

from devices.models.clusters import Cluster
from devices.models.teams import Team


class Role(models.IntegerChoices):
    """Each includes those before it."""

    VIEWER = 1
    OPERATOR = 2
    ADMINISTRATOR = 3


class RoleGrant(models.Model):
    """A role everywhere, in one cluster, in one namespace of one cluster, or in one team."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="grants")
    role = models.IntegerField(choices=Role)
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, blank=True)
    namespace = models.CharField(max_length=63, blank=True)
    team = models.ForeignKey(Team, models.CASCADE, null=True, blank=True, related_name="grants")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(namespace="") | models.Q(cluster__isnull=False),
                name="namespace_has_cluster",
            ),
            models.CheckConstraint(
                condition=models.Q(team=None) | models.Q(cluster=None), name="team_or_cluster"
            ),
        ]

    def __str__(self) -> str:
        return self.get_role_display()


class Token(models.Model):
    """An API token, which acts as its user. Only its hash is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    read_only = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name
