"""Giving roles to users and to the identity provider's groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import Any

from django.contrib.auth.models import User

from devices.access import Viewer
from devices.chunks import chunks
from devices.core import audit
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.inventory.names import DNS_LABEL
from devices.models import AuditEntry, Cluster, Role, RoleGrant, Team
from devices.people.queries import GRANTS
from devices.people.services import users

MAX_GROUP = 255


def create(viewer: Viewer, **fields: str) -> RoleGrant:
    """It takes what `Editor.create` does."""
    with editing(viewer) as editor:
        return editor.create(**fields)


def delete(viewer: Viewer, grant_id: str) -> None:
    with editing(viewer) as editor:
        editor.delete(GRANTS.record(Reading(viewer), grant_id))


@contextmanager
def editing(viewer: Viewer) -> Iterator["Editor"]:
    """An administrator's transaction, for any number of edits."""
    with users.administering(viewer):
        editor = Editor(viewer)
        yield editor
        editor.finish()


class Editor:
    """It checks each edit as it comes, and writes them all at the end."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._cluster = cache(partial(_cluster, viewer))
        self._new_users: list[User] = []
        self._new: dict[tuple[Any, ...], RoleGrant] = {}
        self._deleted: list[RoleGrant] = []

    def create_user(self, name: str) -> None:
        """Unless there is one of that name."""
        if name not in self._users:
            self._new_users.append(user := users.unsaved(name))
            self._users[user.username] = user

    def create(
        self,
        *,
        role: str,
        user: str = "",
        group: str = "",
        cluster: str = "",
        namespace: str = "",
        team: str = "",
    ) -> RoleGrant:
        """Granting again what is already granted changes nothing."""
        if bool(user) == bool(group):
            raise Invalid(fields={"user": "Name either a user or a group."})
        if len(group) > MAX_GROUP:
            raise Invalid(fields={"group": f"Use at most {MAX_GROUP} characters."})
        if team and (cluster or namespace):
            raise Invalid(fields={"team": "A team has its own namespaces: name no cluster."})
        grant, name = RoleGrant(role=role_named(role), group=group), user.strip().lower()
        if user:
            grant.user = self._users.get(name) or users.named(name, field="user")
        if team and team not in self._teams:
            raise Invalid(fields={"team": f"There is no team {team}."})
        _check_namespace(cluster, namespace)
        grant.team, grant.cluster = self._teams.get(team), self._cluster(cluster)
        grant.namespace = namespace
        key = grant.role, name or None, group, grant.cluster_id, namespace, grant.team_id
        if key in self._stored:
            return RoleGrant.objects.get(pk=self._stored[key])
        return self._new.setdefault(key, grant)

    def delete(self, grant: RoleGrant) -> None:
        self._deleted.append(grant)

    def finish(self) -> None:
        users.store(self._viewer, self._new_users)
        RoleGrant.objects.bulk_create(self._new.values())
        for some in chunks(grant.pk for grant in self._deleted):
            RoleGrant.objects.filter(pk__in=some).delete()
        created = [_entry(self._viewer, "create", each, "after") for each in self._new.values()]
        deleted = [_entry(self._viewer, "delete", each, "before") for each in self._deleted]
        audit.store(created + deleted)

    @cached_property
    def _users(self) -> dict[str, User]:
        return {user.username: user for user in User.objects.only("username")}

    @cached_property
    def _teams(self) -> dict[str, Team]:
        return {team.name: team for team in Team.objects.all()}

    @cached_property
    def _stored(self) -> dict[tuple[Any, ...], int]:
        key = "role", "user__username", "group", "cluster", "namespace", "team"
        return {row[1:]: row[0] for row in RoleGrant.objects.values_list("pk", *key)}


def role_named(name: str) -> Role:
    if name.upper() not in Role.names:
        raise Invalid(fields={"role": "Choose viewer, operator or administrator."})
    return Role[name.upper()]


def place(viewer: Viewer, cluster: str, namespace: str) -> dict[str, Any]:
    """The `cluster` and `namespace` of a grant or a token."""
    _check_namespace(cluster, namespace)
    return {"cluster": _cluster(viewer, cluster), "namespace": namespace}


def _check_namespace(cluster: str, namespace: str) -> None:
    if namespace and not DNS_LABEL.fullmatch(namespace):
        raise Invalid(fields={"namespace": "That is not a valid name for a namespace."})
    if namespace and not cluster:
        raise Invalid(fields={"cluster": "Name the namespace's cluster."})


def _cluster(viewer: Viewer, name: str) -> Cluster | None:
    found = Cluster.objects.filter(viewer.in_clusters("pk"), name=name).first()
    if name and found is None:
        raise Invalid(fields={"cluster": f"There is no cluster {name}."})
    return found


def _entry(viewer: Viewer, verb: str, grant: RoleGrant, side: str) -> AuditEntry:
    what = {"role": Role(grant.role).name.lower()} | (
        {"team": grant.team.name} if grant.team else {}
    )
    holder = grant.user.username if grant.user else f"group {grant.group}"
    details: dict[str, Any] = {"cluster": grant.cluster, "namespace": grant.namespace, side: what}
    return audit.entry(viewer, f"grant.{verb}", holder, **details)
