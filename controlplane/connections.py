"""From a Cluster to a client for it."""

from pathlib import Path

import msgspec

from controlplane import kube
from controlplane.kube.kubeconfig import Server, Target, User
from devices.access import sealing
from devices.models import Cluster


class _Uploaded(msgspec.Struct):
    server: Server
    user: User


def client_for(cluster: Cluster) -> kube.Client:
    """A new client, which the caller closes. Raises KubeconfigError, and contacts nothing."""
    if cluster.demo:
        # Its empty path and context would otherwise mean the user's current, real cluster.
        raise kube.KubeconfigError(f"{cluster.name} is a demo, and has no API server.")
    if not cluster.credential:
        path = Path(cluster.kubeconfig) if cluster.kubeconfig else None
        return kube.connect(path, cluster.context or None)
    try:
        opened = sealing.unseal(cluster.credential, Cluster.SEALED_AS)
    except sealing.BrokenSeal as error:
        raise kube.KubeconfigError(str(error)) from None
    uploaded = msgspec.json.decode(opened, type=_Uploaded)
    return kube.Client(Target(uploaded.server, uploaded.user))
