"""The one way to a client that will write."""

from controlplane import kube
from controlplane.connections import client_for
from devices.core.writes import require_writes
from devices.errors import Conflict
from devices.models import Cluster


def writing_to(cluster_id: int, *, timeout: float = 30, finishing: bool = False) -> kube.Client:
    """A client to use in a `with` block. Raises Conflict or KubeError.

    The switch is read afresh, as work may have been queued for a while. And the kubeconfig may have
    been edited since the cluster was last read, so its identity is checked too.
    Only a repair that is `finishing` gets past the switch, so that it leaves no slot blocked.
    """
    cluster = Cluster.objects.get(pk=cluster_id)
    if not finishing:
        require_writes(cluster)
    client = client_for(cluster)
    try:
        if client.cluster_uid(timeout=timeout) != cluster.uid:
            why = f"The name {cluster.name} does not lead to the cluster whose data is stored."
            raise Conflict(why, code="wrong_cluster")
    except BaseException:
        client.close()
        raise
    return client
