"""Users, grants and tokens. Administrators see everyone's; others, their own."""

from datetime import datetime
from operator import attrgetter
from typing import Any, Literal, cast

from django.contrib.auth import models as auth
from django.db.models import Q, QuerySet

from devices import models
from devices.access.roles import grants_of
from devices.chunks import grouped
from devices.core.filters import Filters, Flag, Text, containing
from devices.core.listing import Listing, Row
from devices.core.reading import Reading

RoleName = Literal["viewer", "operator", "administrator"]


class Grant(Row, frozen=True):
    """A role for a `user` or a `group`. With no `cluster` and no `team`, it holds everywhere."""

    id: str
    user: str | None
    group: str | None
    role: RoleName
    cluster: str | None
    namespace: str | None
    team: str | None


class User(Row, frozen=True):
    """`groups` are as of the last single sign-on. `grants` are the user's own, not the groups'."""

    name: str
    active: bool
    sign_in: Literal["password", "link", "sso"]
    groups: list[str]
    grants: list[Grant]
    signed_in_at: datetime | None


class Token(Row, frozen=True):
    """It has its user's roles, but none above `role` or outside `cluster` and `namespace`."""

    id: str
    name: str
    user: str
    role: RoleName
    cluster: str | None
    namespace: str | None
    created_at: datetime
    expires_at: datetime | None
    expired: bool
    used_at: datetime | None


class UserFilters(Filters):
    sorts = {"name": "username", "seen": "last_login"}

    q = Text("Words in the name.", method="search")
    active = Flag("Whether they may sign in.", field_name="is_active")

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text, "username"))


class GrantFilters(Filters):
    user = Text("The user's name.", field_name="user__username")
    group = Text("The group's name.")
    team = Text("The team's name.", field_name="team__name")
    to_groups = Flag("Whether it is a group's.", field_name="user", lookup_expr="isnull")


class TokenFilters(Filters):
    user = Text("The user's name.", field_name="user__username")


def held_by(reading: Reading, name: str) -> list[Grant]:
    """A user's own grants, and those of their groups."""
    user = USERS.record(reading, name)
    return _describe_grants(reading, list(_named(grants_of(user.pk)).order_by("group", "id")))


def _own(reading: Reading, user: str) -> Q:
    viewer = reading.viewer
    return Q() if viewer.can(models.Role.ADMINISTRATOR) else Q((f"{user}__in", [viewer.user_id]))


def _named(grants: QuerySet[models.RoleGrant]) -> QuerySet[models.RoleGrant]:
    return grants.select_related("user", "cluster", "team")


def _role_name(role: int) -> RoleName:
    return cast(RoleName, models.Role(role).name.lower())


def _describe_grants(reading: Reading, grants: list[models.RoleGrant]) -> list[Grant]:
    return [
        Grant(
            id=str(grant.pk),
            user=grant.user.username if grant.user else None,
            group=grant.group or None,
            role=_role_name(grant.role),
            cluster=grant.cluster.name if grant.cluster else None,
            namespace=grant.namespace or None,
            team=grant.team.name if grant.team else None,
        )
        for grant in grants
    ]


def _describe_users(reading: Reading, users: list[Any]) -> list[User]:
    own = _named(models.RoleGrant.objects.filter(user__in=users)).order_by("id")
    grants = grouped(_describe_grants(reading, list(own)), attrgetter("user"))
    memberships = models.Membership.objects.filter(user__in=users).order_by("group")
    groups = grouped(memberships, attrgetter("user_id"))
    with_sso = set(models.Identity.objects.filter(user__in=users).values_list("user", flat=True))
    return [
        User(
            name=user.username,
            active=user.is_active,
            sign_in="sso" if user.pk in with_sso else _local_sign_in(user),
            groups=[membership.group for membership in groups.get(user.pk, [])],
            grants=grants.get(user.username, []),
            signed_in_at=user.last_login,
        )
        for user in users
    ]


def _local_sign_in(user: auth.User) -> Literal["password", "link"]:
    return "password" if user.has_usable_password() else "link"


def _visible_tokens(reading: Reading) -> QuerySet[models.Token]:
    return models.Token.objects.filter(_own(reading, "user")).select_related("user", "cluster")


def _describe_tokens(reading: Reading, tokens: list[models.Token]) -> list[Token]:
    return [
        Token(
            id=str(token.pk),
            name=token.name,
            user=token.user.username,
            role=_role_name(token.role),
            cluster=token.cluster.name if token.cluster else None,
            namespace=token.namespace or None,
            created_at=token.created_at,
            expires_at=token.expires_at,
            expired=token.expires_at is not None and token.expires_at <= reading.now,
            used_at=token.used_at,
        )
        for token in tokens
    ]


USERS = Listing(
    noun="user",
    row=User,
    filters=UserFilters,
    order=("username",),
    visible=lambda reading: auth.User.objects.filter(_own(reading, "pk")),
    describe=_describe_users,
    key="username",
)
GRANTS = Listing(
    noun="grant",
    row=Grant,
    filters=GrantFilters,
    order=("id",),
    visible=lambda reading: _named(models.RoleGrant.objects.filter(_own(reading, "user"))),
    describe=_describe_grants,
)
TOKENS = Listing(
    noun="token",
    row=Token,
    filters=TokenFilters,
    order=("id",),
    visible=_visible_tokens,
    describe=_describe_tokens,
)
