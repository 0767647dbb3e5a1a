"""The demo's pods."""

from controlplane.demo.api_server import ApiServer
from devices.inventory.objects import Container, OwnerReference, Pod, PodSpec, Resources

TEMPLATE_HASH = "7c9d6b5f48"


def make_pod(
    server: ApiServer,
    workload: str,
    kind: str,
    limits: dict[str, int | str],
    container: str = "main",
) -> Pod:
    """A pod of the workload `namespace/name`, whose requests equal its limits."""
    namespace, _, name = workload.partition("/")
    labels = {"app": name}
    if kind == "Deployment":
        kind, name = "ReplicaSet", f"{name}-{TEMPLATE_HASH}"
        labels["pod-template-hash"] = TEMPLATE_HASH
    if kind == "Pod":
        metadata = server.metadata(name, namespace, labels=labels)
    else:
        owners = (OwnerReference(kind, name, controller=True),)
        name = f"{name}-{server.suffix()}"
        metadata = server.metadata(name, namespace, labels=labels, owner_references=owners)
    quantities = {resource: str(quantity) for resource, quantity in limits.items()}
    return Pod(metadata, PodSpec((Container(container, Resources(quantities, quantities)),)))
