"""Multus' networks, which a pod names in an annotation. Some need a device for each attachment."""

from collections.abc import Iterable
from typing import Any

import msgspec

from devices.inventory.base import KubeValue, Value
from devices.inventory.objects import Metadata

GROUP = "k8s.cni.cncf.io"
NETWORKS = "k8s.v1.cni.cncf.io/networks"
RESOURCE_NAME = "k8s.v1.cni.cncf.io/resourceName"
MAX_ATTACHMENTS = 200


class NetworkAttachmentDefinition(KubeValue, frozen=True):
    """Its `config` may hold secrets, and is not decoded."""

    metadata: Metadata


class Attachment(Value, frozen=True):
    name: str
    namespace: str = ""
    resource: str | None = None  # empty if it needs none; None until its definition is found


def attachments_in(annotation: Any, namespace: str) -> tuple[Attachment, ...]:
    """From `a,other/b@eth2`, or its JSON form. What Multus could not read either gives none."""
    text = annotation.strip() if isinstance(annotation, str) else ""
    try:
        if text.startswith("["):
            listed = msgspec.json.decode(text, type=list[Attachment])
            names = [(each.namespace, each.name) for each in listed]
        else:
            names = [each.partition("@")[0].rpartition("/")[::2] for each in text.split(",")]
    except (ValueError, RecursionError):
        return ()
    return tuple(
        Attachment(name.strip(), space.strip() or namespace)
        for space, name in names[:MAX_ATTACHMENTS]
        if name.strip() and (space + name).strip().isprintable() and len(space + name) < 320
    )


def resolved(
    attachments: Iterable[Attachment], definitions: Iterable[NetworkAttachmentDefinition]
) -> tuple[Attachment, ...]:
    """With the resource of each that these define, unless it is known already."""
    known = {
        (of.namespace or "default", of.name): of.annotations.get(RESOURCE_NAME, "").strip()
        for of in (each.metadata for each in definitions)
    }
    return tuple(
        Attachment(each.name, each.namespace, known.get((each.namespace, each.name)))
        if each.resource is None
        else each
        for each in attachments
    )
