"""The validating webhook: from an AdmissionReview to a decision on quota, and back."""

import re
from math import ceil
from typing import Annotated, Any, Literal

import msgspec

from devices.errors import Invalid
from devices.inventory.base import KubeValue
from devices.inventory.demand import QuotaDemand, claim_demand, pod_demand, resize_demand
from devices.inventory.dra import ResourceClaim
from devices.inventory.objects import Pod, creator_of
from devices.inventory.quantity import is_extended, parse_quantity
from devices.models import Cluster
from devices.teams.services import admission, probes
from devices.teams.services.admission import Decision

MAX_BYTES = 8 << 20  # an update carries the pod twice, and the API server takes 3 MiB
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9.:_-]{0,252}")
_TEXT = re.compile(r"[^\0]{0,320}")
_NOTHING = msgspec.Raw(b"null")


class _Kind(KubeValue, frozen=True):
    kind: str = "Pod"


class _Request(KubeValue, frozen=True):
    uid: Annotated[str, msgspec.Meta(min_length=1, max_length=253)]
    operation: str = "CREATE"
    kind: _Kind = _Kind()
    sub_resource: str = ""
    namespace: str = ""
    dry_run: bool | None = False
    object: msgspec.Raw = _NOTHING
    old_object: msgspec.Raw = _NOTHING


class _Review(KubeValue, frozen=True):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: _Request


def validate(cluster: Cluster, body: bytes) -> dict[str, Any]:
    try:
        review = msgspec.json.decode(body, type=_Review)
        whole = _object_to_check(review.request)
        demand = whole and _demand(review.request, whole)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Invalid(f"This is not an AdmissionReview of a pod or claim: {error}") from None
    decision = _decide(cluster, review.request, whole, demand) if whole and demand else Decision()
    return _response(review, decision)


def deny_probe(body: bytes, message: str) -> dict[str, Any] | None:
    """A denial if the review is of Slotboard's probe. It reads nothing from the database."""
    try:
        review = msgspec.json.decode(body, type=_Review)
        whole = _object_to_check(review.request)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    if whole and _is_probe(review.request, whole):
        return _response(review, Decision(allowed=False, message=message))
    return None


def _is_probe(request: _Request, whole: Pod | ResourceClaim) -> bool:
    return bool(request.dry_run) and probes.ANNOTATION in whole.metadata.annotations


def _response(review: _Review, decision: Decision) -> dict[str, Any]:
    response: dict[str, Any] = {"uid": review.request.uid, "allowed": decision.allowed}
    if not decision.allowed:
        response["status"] = {"code": 403, "reason": "Forbidden", "message": decision.message}
    elif decision.message:
        response["warnings"] = [decision.message]
    return {"apiVersion": review.api_version, "kind": review.kind, "response": response}


def _object_to_check(request: _Request) -> Pod | ResourceClaim | None:
    """A new claim, or a pod that is new, resized or let out of a queue. No other takes quota."""
    if (request.kind.kind, request.operation) == ("ResourceClaim", "CREATE"):
        return msgspec.json.decode(request.object, type=ResourceClaim)
    if (request.kind.kind, request.operation, request.sub_resource) == ("Pod", "UPDATE", "resize"):
        return msgspec.json.decode(request.object, type=Pod)
    if request.kind.kind != "Pod" or request.sub_resource:
        return None
    if request.operation == "UPDATE":
        if not msgspec.json.decode(request.old_object, type=Pod).spec.scheduling_gates:
            return None
    elif request.operation != "CREATE":
        return None
    return msgspec.json.decode(request.object, type=Pod)


def _demand(request: _Request, whole: Pod | ResourceClaim) -> QuotaDemand:
    if isinstance(whole, Pod):
        demand = pod_demand(whole)
        _check_whole(whole)
        if request.sub_resource:
            demand = resize_demand(msgspec.json.decode(request.old_object, type=Pod), whole)
    else:
        demand = claim_demand(whole)
    demand = msgspec.structs.replace(demand, namespace=request.namespace or demand.namespace)
    # The sweep will put these names into a URL.
    if not all(map(_NAME.fullmatch, (demand.uid, demand.namespace, demand.name))):
        raise ValueError("its object needs a valid name, namespace and uid")
    if not all(map(_TEXT.fullmatch, demand.amounts)):
        raise ValueError("one of its object's resources has an invalid name")
    # Refusing the review for a free-form field would let the pod in, as the webhook fails open.
    if not _TEXT.fullmatch(demand.draws_on):
        return msgspec.structs.replace(demand, draws_on="")
    return demand


def _check_whole(pod: Pod) -> None:
    for container, _ in pod.spec.admission_order():
        for name, text in (container.resources.limits | container.resources.requests).items():
            # Kubernetes itself rounds up to a thousandth before it looks for a fraction.
            if is_extended(name) and ((n := ceil(parse_quantity(text) * 1000)) < 0 or n % 1000):
                raise ValueError(f"{name[:80]} needs a whole number, not {text}")


def _decide(
    cluster: Cluster, request: _Request, whole: Pod | ResourceClaim, demand: QuotaDemand
) -> Decision:
    if _is_probe(request, whole):
        return Decision(allowed=False, message=probes.proof(cluster))
    # A queue keeps trying to lift a bare pod's gate, as a controller keeps trying to create one.
    owner = creator_of(whole.metadata, demand.kind)
    unattended = owner[0] != demand.kind or request.operation == "UPDATE"
    tallied = unattended and not request.sub_resource and all(map(_TEXT.fullmatch, owner))
    controller = owner if tallied else None
    return admission.decide(
        cluster.pk, demand, controller=controller, dry_run=bool(request.dry_run)
    )
