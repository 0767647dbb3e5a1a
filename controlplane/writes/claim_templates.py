"""The ResourceClaimTemplates by which a binding's pods get their DRA devices."""

from contextlib import suppress

from controlplane import kube
from controlplane.writes.gateway import decode
from devices.bindings import pins
from devices.bindings.controller import US
from devices.bindings.intent import MARK
from devices.errors import Conflict
from devices.inventory import dra
from devices.models import Binding


def create(client: kube.Client, binding: Binding) -> None:
    """Before the workload names them."""
    if not any(choice.pin for choice in binding.intent.choices):
        return
    version, _ = _existing(client, binding)
    if not version:
        raise Conflict(f"The cluster does not serve {dra.GROUP}.", code="cluster_refused")
    for template in pins.templates(binding.intent, binding.namespace, version):
        client.request(
            "PATCH",
            f"{_path(binding, version)}/{template['metadata']['name']}",
            template,
            content_type="application/apply-patch+yaml",
            params={"fieldManager": US.manager},
        )


def prune(client: kube.Client, binding: Binding, *, everything: bool) -> None:
    """After the workload has stopped naming them. Pods keep the claims that they have."""
    wanted = [] if everything else pins.templates(binding.intent, binding.namespace)
    try:
        version, names = _existing(client, binding)
    except kube.Forbidden:
        return  # Without this right, none was created.
    for name in names - {template["metadata"]["name"] for template in wanted}:
        with suppress(kube.NotFound):
            client.request("DELETE", f"{_path(binding, version)}/{name}")


def _existing(client: kube.Client, binding: Binding) -> tuple[str, set[str]]:
    """The version that the cluster serves, if any, and the names of this binding's templates."""
    params = {"labelSelector": f"{MARK}={pins.owner_label(binding.name)[MARK]}"}
    for version in dra.VERSIONS:
        with suppress(kube.NotFound):
            listed = decode(client.request("GET", _path(binding, version), params=params))
            return version, {each["metadata"]["name"] for each in listed.get("items") or ()}
    return "", set()


def _path(binding: Binding, version: str) -> str:
    return f"/apis/{dra.GROUP}/{version}/namespaces/{binding.namespace}/resourceclaimtemplates"
