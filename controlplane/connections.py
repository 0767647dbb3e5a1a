"""From a Cluster to a client for it."""

from pathlib import Path

from controlplane import kube
from devices.models import Cluster


def client_for(cluster: Cluster) -> kube.Client:
    """A new client, which the caller closes. Raises KubeconfigError, and contacts nothing."""
    if cluster.demo:
        # Its empty path and context would otherwise mean the user's current, real cluster.
        raise kube.KubeconfigError(f"{cluster.name} is a demo, and has no API server.")
    path = Path(cluster.kubeconfig) if cluster.kubeconfig else None
    return kube.connect(path, cluster.context or None)
