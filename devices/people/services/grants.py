"""Giving roles to users and to the identity provider's groups."""

from typing import Any

from devices.access import Viewer
from devices.core import audit
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.inventory.names import DNS_LABEL
from devices.models import Cluster, Role, RoleGrant, Team
from devices.people.queries import GRANTS
from devices.people.services import users

MAX_GROUP = 255


def create(
    viewer: Viewer,
    *,
    role: str,
    user: str = "",
    group: str = "",
    cluster: str = "",
    namespace: str = "",
    team: str = "",
) -> RoleGrant:
    """Granting again what is already granted changes nothing."""
    with users.administering(viewer):
        if bool(user) == bool(group):
            raise Invalid(fields={"user": "Name either a user or a group."})
        if len(group) > MAX_GROUP:
            raise Invalid(fields={"group": f"Use at most {MAX_GROUP} characters."})
        if team and (cluster or namespace):
            raise Invalid(fields={"team": "A team has its own namespaces: name no cluster."})
        fields = {
            "role": role_named(role),
            "user": users.named(user, field="user") if user else None,
            "group": group,
            "team": _team(team) if team else None,
            **place(viewer, cluster, namespace),
        }
        if existing := RoleGrant.objects.filter(**fields).first():
            return existing
        grant = RoleGrant.objects.create(**fields)
        _record(viewer, "grant.create", grant, "after")
    return grant


def delete(viewer: Viewer, grant_id: str) -> None:
    with users.administering(viewer):
        grant = GRANTS.record(Reading(viewer), grant_id)
        _record(viewer, "grant.delete", grant, "before")
        grant.delete()


def role_named(name: str) -> Role:
    if name.upper() not in Role.names:
        raise Invalid(fields={"role": "Choose viewer, operator or administrator."})
    return Role[name.upper()]


def place(viewer: Viewer, cluster: str, namespace: str) -> dict[str, Any]:
    """The `cluster` and `namespace` of a grant or a token."""
    if namespace and not DNS_LABEL.fullmatch(namespace):
        raise Invalid(fields={"namespace": "That is not a valid name for a namespace."})
    if namespace and not cluster:
        raise Invalid(fields={"cluster": "Name the namespace's cluster."})
    found = Cluster.objects.filter(viewer.in_clusters("pk"), name=cluster).first()
    if cluster and found is None:
        raise Invalid(fields={"cluster": f"There is no cluster {cluster}."})
    return {"cluster": found, "namespace": namespace}


def _team(name: str) -> Team:
    if team := Team.objects.filter(name=name).first():
        return team
    raise Invalid(fields={"team": f"There is no team {name}."})


def _record(viewer: Viewer, action: str, grant: RoleGrant, side: str) -> None:
    what = {"role": Role(grant.role).name.lower()} | (
        {"team": grant.team.name} if grant.team else {}
    )
    holder = grant.user.username if grant.user else f"group {grant.group}"
    details: dict[str, Any] = {"cluster": grant.cluster, "namespace": grant.namespace, side: what}
    audit.record(viewer, action, holder, **details)
