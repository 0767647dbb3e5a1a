"""The ResourceClaimTemplates by which a binding's pods get their DRA devices."""

from contextlib import suppress

from controlplane import kube
from controlplane.writes.gateway import dra_version, read
from devices.bindings.rules import pins
from devices.bindings.rules.controller import US
from devices.bindings.rules.intent import MARK
from devices.errors import Conflict
from devices.inventory import dra
from devices.models import Binding


def create(client: kube.Client, binding: Binding) -> None:
    """Before the workload names them."""
    if not binding.intent.pins:
        return
    version = dra_version(client)
    if version is None:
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
    intent = binding.intent
    wanted = set() if everything else {pins.template_name(intent, pin) for pin in intent.pins}
    for name, path in _existing(client, binding).items():
        if name not in wanted:
            with suppress(kube.NotFound):
                client.request("DELETE", path)


def _existing(client: kube.Client, binding: Binding) -> dict[str, str]:
    """The paths of this binding's templates, by name."""
    selector = f"{MARK}={pins.owner_label(binding.name)[MARK]}"
    with suppress(kube.Forbidden):  # Without the right, none was created.
        if version := dra_version(client):
            path = _path(binding, version)
            listed = read(client, path, labelSelector=selector) or {}
            names = (each["metadata"]["name"] for each in listed.get("items") or ())
            return {name: f"{path}/{name}" for name in names}
    return {}


def _path(binding: Binding, version: str) -> str:
    return f"/apis/{dra.GROUP}/{version}/namespaces/{binding.namespace}/resourceclaimtemplates"
