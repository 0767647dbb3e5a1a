"""Waiting pods that the scheduler's rules do not tell apart, and so share one diagnosis."""

from msgspec.structs import replace

from devices.inventory import dra
from devices.inventory.objects import Metadata, Pod, PodStatus
from devices.scheduler.cluster import Cluster


class Shapes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        groups = {group for info in cluster.nodes.values() for group in info.repelling}
        terms = {term for group in groups for term in group.anti_affinity}
        self._repelled = bool(terms)
        self._keys = {each.key for term in terms for each in term.selector or ()}

    def of(self, pod: Pod) -> Pod:
        """The pod with only what bears on its placement."""
        spec, metadata = pod.spec, pod.metadata
        related = spec.topology_spread_constraints or spec.affinity.keys() - {"nodeAffinity"}
        labels = {k: v for k, v in sorted(metadata.labels.items()) if related or k in self._keys}
        local = related or self._repelled or spec.volumes or spec.resource_claims
        # Only a DaemonSet's ownership matters, and each of its pods is unlike the others anyway.
        owners = tuple(each for each in metadata.owner_references if each.kind == "DaemonSet")
        return Pod(
            Metadata(
                namespace=metadata.namespace if local else "",
                labels=labels,
                owner_references=owners,
            ),
            replace(spec, node_name=""),
            PodStatus(
                resource_claim_statuses=()
                if self._as_templates(pod)
                else pod.status.resource_claim_statuses,
                nominated_node_name=pod.status.nominated_node_name,
            ),
        )

    def _as_templates(self, pod: Pod) -> bool:
        """Whether the claims that were made for it are still just what their templates say."""
        if pod.finished or not pod.status.resource_claim_statuses:
            return True
        namespace = pod.metadata.namespace
        claims = self._cluster.objects(dra.ResourceClaim) or {}
        templates = self._cluster.objects(dra.ResourceClaimTemplate) or {}
        sources = {
            each.name: each.resource_claim_template_name for each in pod.spec.resource_claims
        }
        for made in pod.status.resource_claim_statuses:
            claim = claims.get((namespace, made.resource_claim_name or ""))
            template = templates.get((namespace, sources.get(made.name) or ""))
            if (
                not (claim and template and claim.spec == template.spec.spec)
                or claim.status.allocation
            ):
                return False
        return True
