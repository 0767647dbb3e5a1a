"""From a user to a Viewer, and the check that services start with."""

from django.contrib.auth.models import AbstractBaseUser, AnonymousUser

from devices.access.viewer import Scope, Viewer
from devices.errors import Forbidden
from devices.models import Role, RoleGrant


def viewer_for(user: AbstractBaseUser | AnonymousUser) -> Viewer:
    """What the user's grants allow. Anonymous and deactivated users have nothing."""
    if not user.is_active:
        return Viewer(frozenset(), name=user.get_username())
    grants = RoleGrant.objects.filter(user_id=user.pk).values_list("role", "cluster", "namespace")
    scopes = frozenset(Scope(Role(role), cluster, namespace) for role, cluster, namespace in grants)
    return Viewer(scopes, name=user.get_username(), user_id=user.pk)


def require(viewer: Viewer, role: Role, cluster_id: int | None = None, namespace: str = "") -> None:
    """Raise Forbidden unless `viewer.can(role, cluster_id, namespace)`."""
    if viewer.can(role, cluster_id, namespace):
        return
    if cluster_id is None:
        where = "in all clusters"
    else:
        where = f"in namespace {namespace}" if namespace else "in the whole cluster"
    raise Forbidden(f"This needs the {role.name.lower()} role {where}.")
