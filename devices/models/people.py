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
    """A role everywhere, in one cluster, in one namespace of one cluster, or in one team.

    It is a user's, or that of all the members of a group at the identity provider.
    """

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="grants"
    )
    group = models.TextField(blank=True, db_index=True)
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
            models.CheckConstraint(
                condition=models.Q(user=None) ^ models.Q(group=""), name="user_or_group"
            ),
        ]

    def __str__(self) -> str:
        return self.get_role_display()


class Token(models.Model):
    """An API token, which acts as its user within its role and place. Only its hash is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    role = models.IntegerField(choices=Role, default=Role.ADMINISTRATOR)
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="+")
    namespace = models.CharField(max_length=63, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Identity(models.Model):
    """Who a user is at an identity provider."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity")]

    def __str__(self) -> str:
        return self.subject


class Membership(models.Model):
    """A group that the identity provider named when the user last signed in."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    group = models.TextField()
    confirmed_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.group


class SignInAttempt(models.Model):
    """A password that was wrong, or is still being checked."""

    name = models.TextField(db_index=True, help_text="A keyed hash of what was typed.")
    address = models.TextField(db_index=True)
    at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.address


class SignInLink(models.Model):
    """What a user's newest sign-in link has signed. Without the secret key it opens nothing."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    nonce = models.TextField()

    def __str__(self) -> str:
        return str(self.user)


class ServerAddress(models.Model):
    """One row: where the web server that started last is found, for `slotboard sign-in-link`."""

    url = models.TextField()

    def __str__(self) -> str:
        return self.url
