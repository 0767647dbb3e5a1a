"""The names that Kubernetes allows. One that matches is safe in a request's path."""

import re

DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")  # a namespace
DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")  # most other objects
MAX_CLUSTER_NAME = 100


def cluster_name_for(context: str) -> str:
    """A context's name, made safe for URLs: `kind-gpu` stays, `admin@edge` becomes `admin-edge`."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", context).strip("-")[-MAX_CLUSTER_NAME:] or "cluster"
