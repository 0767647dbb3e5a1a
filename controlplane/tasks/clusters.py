"""Tests of clusters' connections, and warnings before their credentials expire."""

from typing import Any

from django.utils import timezone

from controlplane.celery import every, runs
from controlplane.manifests import rights
from controlplane.sync.trial import try_cluster
from devices.clusters.services import admin as cluster_admin
from devices.core.jobs.services import Run
from devices.models import Cluster


@runs(cluster_admin.TEST)
def try_connection(run: Run) -> dict[str, Any]:
    assert run.job.cluster
    checks = list(try_cluster(run.job.cluster, rights.WRITE))
    return {
        "passed": all(check.outcome != "failed" for check in checks),
        "checks": [check._asdict() for check in checks],
    }


@every(seconds=60)
def warn_of_expiring_credentials() -> None:
    soon = timezone.now() + cluster_admin.WARN_BEFORE
    for cluster in Cluster.objects.filter(credential_expires_at__lt=soon):
        cluster_admin.warn_of_expiry(cluster)
