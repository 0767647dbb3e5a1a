"""The secret in the webhook's address, for API servers that send no client certificate."""

import hashlib


def for_cluster(cluster: str, key: str) -> str:
    """Each cluster has its own, so that one's administrators cannot call as another.

    Not an HMAC, as the chart computes it too and Helm has none. With the key last, the digest
    cannot be extended into another cluster's.
    """
    return hashlib.sha256(f"slotboard-webhook:{cluster}:{key}".encode()).hexdigest()
