"""The node labels that say where a node belongs. Clusters name them differently."""

from collections.abc import Iterable, Mapping, Sequence

POOLS = ("nodepool", "nodegroup", "agentpool", "pool", "zone", "site")
RACKS_OR_POOLS = ("rack", *POOLS)


def telling_label(keys: Iterable[str], endings: Sequence[str]) -> str:
    """The key with the earliest of these endings; empty if none has any."""
    found = sorted(key for key in keys if key.endswith(tuple(endings)))
    return next((key for ending in endings for key in found if key.endswith(ending)), "")


def pool_of(labels: Mapping[str, str]) -> str:
    """Such as `karpenter.sh/nodepool=training`, or empty."""
    key = telling_label(labels, POOLS)
    return key and f"{key}={labels[key]}"
