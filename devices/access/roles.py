"""From a user to a Viewer, and the check that services start with."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import AbstractBaseUser, AnonymousUser
from django.db.models import Q, QuerySet
from django.utils import timezone

from devices.access.viewer import Scope, Viewer
from devices.errors import Forbidden
from devices.models import Membership, NamespaceOwner, Role, RoleGrant
from devices.models.prepared import prepared
from quotas import consumers

# Someone who has left never signs in again, so the provider never says that their groups are gone.
MEMBERSHIP_LASTS = timedelta(days=30)


def grants_of(user_id: int) -> QuerySet[RoleGrant]:
    return _grants(user_id, timezone.now() - MEMBERSHIP_LASTS)


def _grants(user_id: int, since: datetime) -> QuerySet[RoleGrant]:
    return RoleGrant.objects.filter(Q(user=user_id) | Q(group__in=_groups_of(user_id, since)))


def _groups_of(user_id: int, since: datetime) -> QuerySet:
    return Membership.objects.filter(user=user_id, confirmed_at__gt=since).values("group")


@prepared
def _granted(user_id: int, since: datetime) -> QuerySet:
    return _grants(user_id, since).values_list("role", "cluster", "namespace", "team")


def viewer_for(user: AbstractBaseUser | AnonymousUser) -> Viewer:
    """What the user's grants allow. Anonymous and deactivated users have nothing."""
    if not user.is_active:
        return Viewer(frozenset(), name=user.get_username())
    return viewer_for_active_user(user.pk, user.get_username())


def viewer_for_active_user(user_id: int, username: str) -> Viewer:
    """The caller has checked that the user is active."""
    scopes, granted, since = set(), set(), timezone.now() - MEMBERSHIP_LASTS
    admins = settings.OIDC_ADMIN_GROUP
    if admins and _groups_of(user_id, since).filter(group=admins).exists():
        scopes.add(Scope(Role.ADMINISTRATOR))
    for role, cluster, namespace, team in _granted(user_id, since):
        if team is None:
            scopes.add(Scope(Role(role), cluster, namespace))
        else:
            granted.add((team, Role(role)))
    teams = _with_descendants(granted)
    scopes.update(_namespaces_of(teams))
    return Viewer(frozenset(scopes), name=username, user_id=user_id, teams=teams)


def _with_descendants(granted: set[tuple[int, Role]]) -> frozenset[tuple[int, Role]]:
    """A role in an organisation holds in each of its teams."""
    if not granted:
        return frozenset()
    family = consumers.read(consumers.families([team for team, _ in granted]))
    return frozenset((below, role) for team, role in granted for below in family.subtree(team))


def _namespaces_of(teams: frozenset[tuple[int, Role]]) -> list[Scope]:
    if not teams:
        return []
    highest = dict(sorted(teams))
    owned = NamespaceOwner.objects.filter(team__in=highest).values_list("team", "cluster", "name")
    return [Scope(highest[team], cluster, name) for team, cluster, name in owned]


def require(viewer: Viewer, role: Role, cluster_id: int | None = None, namespace: str = "") -> None:
    """Raise Forbidden unless `viewer.can(role, cluster_id, namespace)`."""
    if viewer.can(role, cluster_id, namespace):
        return
    if cluster_id is None:
        where = "in all clusters"
    else:
        where = f"in namespace {namespace}" if namespace else "in the whole cluster"
    raise Forbidden(f"This needs the {role.name.lower()} role {where}.")
