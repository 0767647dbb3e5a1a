"""What one person or token may see and do, as a value."""

from dataclasses import dataclass, field, replace

from django.db.models import Q

from devices.models import Role


@dataclass(frozen=True)
class Scope:
    role: Role
    cluster_id: int | None = None  # None is everywhere
    namespace: str = ""  # empty is the whole cluster


@dataclass(frozen=True)
class Viewer:
    """Viewers with the same scopes are equal, so that they can share one rendering of a page.

    Any role in a cluster shows its nodes, devices and slots. Pods, and the names of holders, show
    only for the namespaces that the role covers.
    """

    scopes: frozenset[Scope]
    name: str = field(default="", compare=False)
    user_id: int | None = field(default=None, compare=False)
    by_token: bool = field(default=False, compare=False)
    token: str = field(default="", compare=False)  # its name and id, for the audit log
    # Team ids with the role in each. Their namespaces are among the scopes.
    teams: frozenset[tuple[int, Role]] = frozenset()

    def nameless(self) -> "Viewer":
        """The permissions alone, for work whose result all equal viewers share."""
        return replace(self, name="", user_id=None, by_token=False, token="")

    def can(self, role: Role, cluster_id: int | None = None, namespace: str = "") -> bool:
        """Whether it has the role there. No cluster means everywhere; no namespace, all of them."""
        return any(
            scope.role >= role
            and scope.cluster_id in (None, cluster_id)
            and scope.namespace in ("", namespace)
            for scope in self.scopes
        )

    def can_in_team(self, role: Role, team_id: int) -> bool:
        return self.can(role) or any(team == team_id and held >= role for team, held in self.teams)

    def sees(self, cluster_id: int, namespace: str) -> bool:
        return self.can(Role.VIEWER, cluster_id, namespace)

    def in_clusters(self, cluster: str = "cluster_id") -> Q:
        """A filter for rows of the clusters in which it has any role."""
        ids = {scope.cluster_id for scope in self.scopes}
        return Q() if None in ids else Q((f"{cluster}__in", ids))

    def in_namespaces(self, cluster: str = "cluster_id", namespace: str = "namespace") -> Q:
        """A filter for rows of the namespaces that it sees."""
        # One term for each cluster: an organisation's namespaces would be too many for SQLite.
        names: dict[int, set[str]] = {}
        for scope in self.scopes:
            if scope.cluster_id is None:
                return Q()
            names.setdefault(scope.cluster_id, set()).add(scope.namespace)
        allowed = Q(pk__in=[])
        for cluster_id, seen in names.items():
            within = Q() if "" in seen else Q((f"{namespace}__in", seen))
            allowed |= Q((cluster, cluster_id)) & within
        return allowed


# Slotboard itself, when it acts on a timer or at start-up.
SYSTEM = Viewer(frozenset({Scope(Role.ADMINISTRATOR)}), name="slotboard")
