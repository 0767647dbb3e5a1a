"""The addresses of objects' pages.

`reverse` raises on a name with a slash or none at all, and a cluster may give us either.
"""

from urllib.parse import quote, urlencode


def pod_key(namespace: str | None, pod: str | None) -> str:
    """What `data-pod` holds; empty for a holder without a name."""
    return f"{namespace}/{pod}" if pod else ""


def node_url(cluster: str, node: str, selected_pod: str = "") -> str:
    selection = selected_pod and f"#{urlencode({'pod': selected_pod}, safe='/')}"
    return _path("nodes", cluster, node) + selection


def pod_url(cluster: str, namespace: str, pod: str) -> str:
    return _path("workloads", cluster, namespace, pod)


def device_url(device_id: str, slot_id: str = "") -> str:
    return _path("devices", device_id) + (slot_id and f"#slot-{slot_id}")


def _path(*parts: str) -> str:
    return "/" + "".join(f"{quote(part, safe='')}/" for part in parts)
