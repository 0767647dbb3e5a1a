"""A pod's PersistentVolumeClaims: each must be bound to a volume that the node reaches."""

from collections.abc import Mapping

from devices.inventory.objects import Node, Pod
from devices.inventory.scheduling import PersistentVolume, PersistentVolumeClaim, StorageClass
from devices.scheduler.cluster import Cluster, Name, volume_claims_of
from devices.scheduler.reasons import VOLUMES, Reason, doubt, unread, worst

# Older volumes state their place in labels. Each of these maps to its present name.
_ZONE_LABELS = {
    f"{domain}/{level}": f"topology.kubernetes.io/{level}"
    for domain in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for level in ("zone", "region")
}


class Volumes:
    def __init__(self, cluster: Cluster, pod: Pod) -> None:
        self._cluster = cluster
        self._bound: dict[str, PersistentVolume] = {}  # by claim
        self.exclusive: list[Name] = []  # the claims that only one pod may use
        names = volume_claims_of(pod)
        problems = [self._resolve(name) for name in names]
        if sum(volume.persistent for volume in pod.spec.volumes) > len(names):
            problems.append(doubt(VOLUMES, "a volume has yet to be provisioned for the pod"))
        self.problem = worst(*problems)  # on every node

    def check(self, node: Node, users: Mapping[Name, int]) -> Reason | None:
        if self.problem and self.problem.sure:
            return self.problem
        for claim, volume in self._bound.items():
            if not _reaches(node, volume):
                return Reason(VOLUMES, f"the node cannot reach the volume of {claim}", lasting=True)
        for name in self.exclusive:
            if users.get(name):
                return Reason(
                    VOLUMES, f"the volume claim {name[1]} is ReadWriteOncePod, and in use"
                )
        return self.problem

    def _resolve(self, name: Name) -> Reason | None:
        claims, title = self._cluster.objects(PersistentVolumeClaim), f"the volume claim {name[1]}"
        if claims is None:
            return unread(VOLUMES, "persistentvolumeclaims")
        claim = claims.get(name)
        if claim is None or claim.metadata.deletion_timestamp:
            state = "does not exist" if claim is None else "is being deleted"
            return Reason(VOLUMES, f"{title} {state}", lasting=True)
        if "ReadWriteOncePod" in claim.spec.access_modes:
            self.exclusive.append(name)
        if not claim.bound:
            return self._unbound(claim, title)
        volumes = self._cluster.objects(PersistentVolume)
        if volumes is None:
            return unread(VOLUMES, "persistentvolumes")
        if volume := volumes.get(("", claim.spec.volume_name)):
            self._bound[title] = volume
            return None
        return Reason(VOLUMES, f"the volume of {title} does not exist", lasting=True)

    def _unbound(self, claim: PersistentVolumeClaim, title: str) -> Reason:
        provisioned = doubt(VOLUMES, f"{title} has no volume yet, and provisioning is not modelled")
        if any(claim is each for each in self._cluster.added):
            return provisioned
        if claim.spec.storage_class_name and not claim.spec.volume_name:
            classes = self._cluster.objects(StorageClass)
            if classes is None:
                return unread(VOLUMES, "storageclasses")
            found = classes.get(("", claim.spec.storage_class_name))
            if found and found.volume_binding_mode == "WaitForFirstConsumer":
                return provisioned
        return Reason(VOLUMES, f"{title} is not bound to a volume")


def _reaches(node: Node, volume: PersistentVolume) -> bool:
    labels, required = node.metadata.labels, volume.spec.node_affinity.required
    if required and not required.selects(node.metadata.name, labels):
        return False
    return _ZONE_LABELS.keys().isdisjoint(labels) or all(
        labels.get(key, labels.get(_ZONE_LABELS[key])) in places.split("__")
        for key, places in volume.metadata.labels.items()
        if key in _ZONE_LABELS
    )
