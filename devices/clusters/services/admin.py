"""What administrators do to clusters: add, test, pause, allow writes to, and remove them."""

import re
from datetime import timedelta
from typing import Any

import msgspec
from django.db import IntegrityError, transaction
from django.utils import timezone

from devices.access import Viewer, sealing
from devices.clusters.queries import CLUSTERS
from devices.clusters.rules import Access, read_upload
from devices.clusters.services import registry as clusters
from devices.clusters.services import removals
from devices.core import audit, feed, leases
from devices.core.jobs import services as jobs
from devices.core.reading import Reading
from devices.errors import Conflict, Forbidden, Invalid
from devices.findings import services as findings
from devices.findings.rules import USUAL, FindingKind, Found
from devices.inventory.events import SourceState
from devices.inventory.names import MAX_CLUSTER_NAME, cluster_name_for
from devices.models import Cluster, Job, Role
from devices.teams.queries import losses

TEST = "cluster_test"  # a kind of Job
WARN_BEFORE = timedelta(days=14)
SWITCHES = ("paused", "allow_writes", "writes_forbidden", "auto_repair")
AUDITED = ("server", *SWITCHES, "credential_expires_at")
REPAIR_ENDS_WITHIN = timedelta(minutes=5)


def managed(viewer: Viewer, name: str, *, everywhere: bool = False) -> Cluster:
    """A real cluster that the viewer administers. Raises NotFound, Forbidden or Conflict."""
    cluster: Cluster = CLUSTERS.record(Reading(viewer), name)
    if everywhere:
        require_everywhere(viewer)
    if not viewer.can(Role.ADMINISTRATOR, cluster.pk):
        raise Forbidden(f"Only an administrator of {name} can manage it.")
    if cluster.demo:
        raise Conflict(f"{name} is a demo, and has no settings.", code="demo")
    return cluster


def require_everywhere(viewer: Viewer) -> None:
    """Choosing where Slotboard connects to is more than any one cluster's business."""
    if not viewer.can(Role.ADMINISTRATOR):
        raise Forbidden("Only an administrator of all clusters can do this.")


@transaction.atomic
def add(
    viewer: Viewer,
    kubeconfig: str | bytes,
    *,
    name: str = "",
    context: str = "",
    allow_writes: bool = False,
    paused: bool = False,
) -> Cluster:
    """Its name defaults to its context's. Sync starts within seconds, unless it is paused."""
    require_everywhere(viewer)
    if Cluster.objects.filter(demo=True).exists():
        raise Conflict(
            "The demo never mixes with real clusters. Start Slotboard with --kubeconfig, or with "
            "--no-demo to add every cluster here.",
            code="demo",
        )
    access = read_upload(kubeconfig, context)
    name = name or cluster_name_for(access.context)
    if not re.fullmatch(rf"[A-Za-z0-9_-]{{1,{MAX_CLUSTER_NAME}}}", name):
        rule = f"Use up to {MAX_CLUSTER_NAME} letters, digits, hyphens and underscores."
        raise Invalid(fields={"name": rule})
    fields = _credential(access) | {"allow_writes": allow_writes, "paused": paused}
    try:
        Cluster.objects.create(name=name, **fields)
    except IntegrityError:
        raise Invalid(fields={"name": f"There is already a cluster called {name}."}) from None
    cluster = clusters.register(name)
    removals.recall(cluster)
    if paused:
        cluster.sources.update(state=SourceState.PAUSED)
    audit.record(viewer, "cluster.add", name, cluster=cluster, after=_audited(cluster))
    warn_of_expiry(cluster)
    return cluster


@transaction.atomic
def update(
    viewer: Viewer,
    name: str,
    *,
    paused: bool | None = None,
    allow_writes: bool | None = None,
    auto_repair: bool | None = None,
    kubeconfig: str | bytes | None = None,
    context: str = "",
) -> Cluster:
    """Change what is given. A new kubeconfig must lead to the same cluster, or sync refuses it."""
    cluster = managed(viewer, name, everywhere=kubeconfig is not None)
    before = _audited(cluster)
    if allow_writes is False and auto_repair is None:
        auto_repair = False  # It is a further choice, to be made again when writes come back.
    if auto_repair and not (cluster.allow_writes if allow_writes is None else allow_writes):
        raise Invalid(fields={"auto_repair": "Automatic repairs need writes to be allowed."})
    given = {"paused": paused, "allow_writes": allow_writes, "auto_repair": auto_repair}
    if allow_writes is not None:
        given["writes_forbidden"] = not allow_writes
    fields: dict[str, Any] = {k: v for k, v in given.items() if v not in (None, before[k])}
    if kubeconfig is not None:
        if not cluster.credential:
            raise Conflict(f"{name} uses the kubeconfig that Slotboard was started with.")
        fields |= _credential(read_upload(kubeconfig, context))
    if allow_writes is not None and cluster.writes_by_flag:
        fields["writes_by_flag"] = False  # The administrator's choice outlasts the flag.
    if not fields:
        return cluster

    if fields.keys() & {"paused", "credential"}:
        leases.revoke(cluster.pk)
    Cluster.objects.filter(pk=cluster.pk).update(**fields)
    cluster.refresh_from_db()
    if fields.get("paused"):
        cluster.sources.update(state=SourceState.PAUSED, detail="")
    action = "cluster.replace_credential" if kubeconfig is not None else "cluster.update"
    audit.record(viewer, action, name, cluster=cluster, before=before, after=_audited(cluster))
    warn_of_expiry(cluster)
    feed.publish(cluster.pk, [feed.EVERYTHING])
    return cluster


@transaction.atomic
def remove(viewer: Viewer, name: str) -> None:
    """Forget a cluster, but not its history. Nothing in the cluster itself is touched."""
    cluster = managed(viewer, name, everywhere=True)
    leases.revoke(cluster.pk)  # Waits for a batch in progress, and fences off the next.
    running = cluster.repairs.filter(finished_at=None)
    if running.filter(created_at__gt=timezone.now() - REPAIR_ENDS_WITHIN).exists():
        why = f"A repair is running in {name}, and could leave a slot blocked. Wait for it to end."
        raise Conflict(why, code="running")
    lost = losses.of_cluster(cluster)
    before = _audited(cluster) | {"removed_with_it": [str(loss) for loss in lost]}
    audit.record(viewer, "cluster.remove", name, cluster=cluster, before=before)
    removals.remove(cluster)
    feed.publish(None, [feed.EVERYTHING, "access"])


@transaction.atomic
def start_test(viewer: Viewer, name: str) -> Job:
    """Try the connection and each right that Slotboard needs, without changing anything."""
    return jobs.submit(viewer, TEST, {}, managed(viewer, name))


@transaction.atomic
def warn_of_expiry(cluster: Cluster) -> None:
    found, now = [], timezone.now()
    if (expiry := cluster.credential_expires_at) and expiry - now < WARN_BEFORE:
        tense = "expired" if expiry <= now else "expires"
        found.append(
            Found(
                scope="credential",
                kind=FindingKind.CREDENTIAL_EXPIRING,
                case="expired" if expiry <= now else USUAL,
                subject=cluster.name,
                message=f"The credential for {cluster} {tense} at {expiry:%Y-%m-%d %H:%M} UTC.",
                evidence={"expires_at": expiry},
            )
        )
    feed.publish(cluster.pk, findings.settle(cluster.pk, "credentials", None, found))


def _credential(access: Access) -> dict[str, Any]:
    expiry = access.expires_at
    if expiry and expiry <= timezone.now():
        raise Invalid(
            fields={"kubeconfig": f"Its credential expired at {expiry:%Y-%m-%d %H:%M} UTC."}
        )
    return {
        "credential": sealing.seal(msgspec.json.encode(access), Cluster.SEALED_AS),
        "credential_expires_at": expiry,
        "server": access.address,
    }


def _audited(cluster: Cluster) -> dict[str, Any]:
    return {field: getattr(cluster, field) for field in AUDITED}
