"""Which rights an account lacks, by the API server's own word."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Any

import msgspec

from controlplane.kube.client import Client

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class _Status(msgspec.Struct):
    allowed: bool


class _Review(msgspec.Struct):
    status: _Status


def denied(
    client: Client, rules: Iterable[Mapping[str, Any]], namespace: str = ""
) -> Iterator[str]:
    for rule in rules:
        for group, path in product(rule["apiGroups"], rule["resources"]):
            resource, _, subresource = path.partition("/")
            target = {"group": group, "resource": resource, "subresource": subresource}
            target |= {"namespace": namespace, "name": rule.get("resourceNames", [""])[0]}
            if verbs := [v for v in rule["verbs"] if not _allowed(client, target | {"verb": v})]:
                yield f"{', '.join(verbs)} {path}.{group}".rstrip(".")


def _allowed(client: Client, attributes: dict[str, str]) -> bool:
    answer = client.request("POST", REVIEWS, {"spec": {"resourceAttributes": attributes}})
    return msgspec.json.decode(answer, type=_Review).status.allowed
