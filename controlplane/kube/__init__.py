"""Talking to an API server, in raw JSON. The only importer of `kubernetes`; free of Django."""

from controlplane.kube.client import READ_TIMEOUT, Client, connect
from controlplane.kube.errors import (
    Conflict,
    Forbidden,
    Garbled,
    Gone,
    Invalid,
    KubeconfigError,
    KubeError,
    NotFound,
    Throttled,
    Unauthorized,
    Unreachable,
)
from controlplane.kube.kubeconfig import IN_CLUSTER, Contexts, contexts

__all__ = [
    "IN_CLUSTER",
    "READ_TIMEOUT",
    "Client",
    "Conflict",
    "Contexts",
    "Forbidden",
    "Garbled",
    "Gone",
    "Invalid",
    "KubeError",
    "KubeconfigError",
    "NotFound",
    "Throttled",
    "Unauthorized",
    "Unreachable",
    "connect",
    "contexts",
]
