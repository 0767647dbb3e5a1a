"""The ledger and the extender's verbs, in the test's own process."""

import copy
from datetime import timedelta

import msgspec
from django.utils import timezone

from controlplane.hooks import extender
from devices.access import SYSTEM
from devices.claims.queries.listings import CLAIMS
from devices.claims.services import assume as assumptions
from devices.inventory.objects import Pod
from devices.models import Claim, NodeResource

from .fleet import GPU, pod

EIGHT = {GPU: {f"gpu-{n}": n // 4 for n in range(8)}}


def parsed(manifest):
    return msgspec.convert(manifest, Pod)


def bound(manifest, node, **status):
    changed = copy.deepcopy(manifest)
    changed["spec"]["nodeName"] = node
    changed["status"] |= status
    return changed


def hold(fleet, node, *numbers, name=None, **options):
    """Run a pod with those GPUs."""
    manifest = pod(name or f"{node}-holder-{numbers[0]}", gpus=len(numbers), **options)
    manifest["metadata"]["labels"] = {"holder": manifest["metadata"]["name"]}
    return fleet.run(manifest, node, devices={GPU: [f"gpu-{n}" for n in numbers]})


def assume(fleet, manifest, node):
    claim = assumptions.assume(fleet.cluster, parsed(manifest), node)
    fleet.apply()
    return claim


def claim_of(manifest):
    (claim,) = CLAIMS.each(SYSTEM, {"uid": manifest["metadata"]["uid"]})
    return claim


def free_on(node, resource=GPU):
    return NodeResource.objects.get(node__name=node, resource=resource).free


def pass_deadlines():
    Claim.objects.exclude(deadline=None).update(deadline=timezone.now() - timedelta(seconds=1))


def candidates(manifest, *nodes):
    return msgspec.json.encode({"Pod": manifest, "Nodes": None, "NodeNames": nodes})


def filtered(fleet, manifest, *nodes):
    return extender.filter_nodes(fleet.cluster, candidates(manifest, *nodes))
