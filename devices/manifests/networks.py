"""Whether a pod asks for the devices that its Multus networks need. No kubelet checks that."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from devices.inventory.networks import NetworkAttachmentDefinition, resolved
from devices.manifests.workloads import Manifest
from devices.text.wording import several

Definitions = Callable[[], Iterable[NetworkAttachmentDefinition]]


def network_warnings(manifest: Manifest, stored: Definitions = tuple) -> Iterator[str]:
    """`stored` reads the cluster's definitions, for those that the manifest lacks."""
    attachments = manifest.networks
    if not attachments:
        return
    if any(each.resource is None for each in attachments):
        attachments = resolved(attachments, stored())
    requests = manifest.pod.spec.requests()
    for resource, needed in Counter(each.resource for each in attachments if each.resource).items():
        asked = requests.get(resource, 0)
        networks = f"Its {needed} networks need" if needed > 1 else "Its network needs"
        fact = f"{networks} {needed} {resource}, and it asks for {asked or 'none'}"
        if asked < needed:
            yield f"{fact}. It will not start, unless a webhook adds the request."
        elif asked > needed:
            yield f"{fact}. Multus attaches one for each time that a network is named."
    if unknown := len({each for each in attachments if each.resource is None}):
        yield (
            f"No NetworkAttachmentDefinition was found for {several(unknown, 'network')} that it "
            "names, so the devices that they need were not checked."
        )
