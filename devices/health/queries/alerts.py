"""The alerts that should be firing now."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from devices.access.teams import owning_teams
from devices.findings import victims
from devices.findings.rules import TITLES, FindingKind
from devices.findings.services import SEVERAL_NAMESPACES
from devices.health.rules.alerts import Alert, alert_name, audiences
from devices.inventory.severity import Severity
from devices.models import Cluster, Finding, Team
from devices.models.observed import stable_id


def digest() -> str:
    """It changes when an alert should begin or end, and is far cheaper than `firing`."""
    standing = Finding.objects.filter(closed_at=None).order_by("pk")
    rows = standing.values_list("pk", "severity", "namespace", "namespaces", "part_of", "message")
    return stable_id(*(part for row in rows for part in row))


def firing(site: str) -> list[Alert]:
    """One for each finding and each team that it concerns. `site` is Slotboard's address."""
    clusters = dict(Cluster.objects.values_list("pk", "name"))
    teams: defaultdict[int | None, dict[str, str]] = defaultdict(dict)
    homes: defaultdict[str, set[str]] = defaultdict(set)
    parents = dict(Team.objects.values_list("name", "parent__name"))
    for (cluster_id, name), team in owning_teams().items():
        teams[cluster_id][name] = team
        owner: str | None = team
        while owner:  # An organisation is wherever its teams are.
            homes[owner].add(clusters.get(cluster_id, ""))
            owner = parents.get(owner)
    rows = {
        row.pk: row for row in Finding.objects.filter(closed_at=None).order_by("opened_at", "pk")
    }
    harmed: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows.values():
        harmed[_root_cause(row, rows).pk] |= _namespaces(row)
    alerts: list[Alert] = []
    for pk, row in rows.items():
        if pk in harmed:
            cluster = clusters.get(row.cluster_id or 0) or ",".join(sorted(homes[row.subject]))
            alerts += _alerts(row, cluster, harmed[pk], teams[row.cluster_id], site)
    return alerts


def _root_cause(row: Finding, rows: Mapping[str, Finding]) -> Finding:
    """A team hears of the cause, unless that finding is not for its eyes."""
    cause = rows.get(row.part_of)
    return _root_cause(cause, rows) if cause and cause.namespace in ("", row.namespace) else row


def _namespaces(row: Finding) -> set[str]:
    """None for a finding whose text names pods of several: no one team may be sent that."""
    if row.namespace == SEVERAL_NAMESPACES:
        return set()
    return {row.namespace} if row.namespace else set(row.namespaces.split())


def _alerts(
    row: Finding, cluster: str, namespaces: set[str], teams: Mapping[str, str], site: str
) -> Iterator[Alert]:
    link = f"{site}/findings/{row.pk}/"
    for team, own in audiences(namespaces, teams):
        hit = victims.masked(row.evidence.get("victims", ()), own.__contains__)
        labels = {
            "alertname": alert_name(row.kind),
            "kind": row.kind,
            "severity": Severity(row.severity).name.lower(),
            "cluster": cluster,
            "node": row.node,
            "namespace": own[0] if own else "",
            "team": row.subject if row.kind == FindingKind.OVER_QUOTA else team,
            "finding": row.pk,
        }
        annotations = {
            "summary": row.message + victims.in_words(hit),
            "title": f"{TITLES.get(row.kind, row.kind)}: {row.subject}",
            "description": row.next_step,
            "link": link,
            "acknowledged_by": row.acknowledged_by,
        }
        yield {
            "labels": {name: value for name, value in labels.items() if value},
            "annotations": {name: value for name, value in annotations.items() if value},
            "startsAt": (row.returned_at or row.opened_at).isoformat(),
            "generatorURL": link,
        }
