"""Whether an account has the rights that Slotboard uses, by the API server's own word."""

from collections.abc import Iterator
from itertools import product

import msgspec

from controlplane import kube
from controlplane.doctor import Level, Note
from controlplane.manifests import rights
from controlplane.manifests.objects import NAMESPACE, Manifest

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class _Status(msgspec.Struct):
    allowed: bool


class _Review(msgspec.Struct):
    status: _Status


def check(client: kube.Client, *, writes: bool) -> Iterator[Note]:
    reading = [*_denied(client, rights.READ), *_denied(client, rights.READ_LEASES, NAMESPACE)]
    yield _note("read", reading, "slotboard manifests access")
    if writes:
        writing = list(_denied(client, rights.WRITE))
        yield _note("write", writing, "slotboard manifests access --allow-writes")


def _note(what: str, denied: list[str], command: str) -> Note:
    if not denied:
        return Note(Level.OK, f"The account has every {what} right that Slotboard uses.")
    fix = f"Grant these, or connect with the account that `{command}` makes."
    return Note(Level.FAIL, f"The account may not {'; '.join(denied)}.", fix)


def _denied(client: kube.Client, rules: list[Manifest], namespace: str = "") -> Iterator[str]:
    for rule in rules:
        for group, path in product(rule["apiGroups"], rule["resources"]):
            resource, _, subresource = path.partition("/")
            target = {"group": group, "resource": resource, "subresource": subresource}
            target |= {"namespace": namespace, "name": rule.get("resourceNames", [""])[0]}
            if verbs := [v for v in rule["verbs"] if not _allowed(client, target | {"verb": v})]:
                yield f"{', '.join(verbs)} {path}.{group}".rstrip(".")


def _allowed(client: kube.Client, attributes: dict[str, str]) -> bool:
    answer = client.request("POST", REVIEWS, {"spec": {"resourceAttributes": attributes}})
    return msgspec.json.decode(answer, type=_Review).status.allowed
