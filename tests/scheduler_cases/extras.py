"""Further rules for the worlds and their pods. Without them, a seed gives what it always has."""

import time
from collections.abc import Iterator
from random import Random

from . import worlds
from .claims import GPUS, NICS, ROOT
from .plane import Object, Plane
from .worlds import NAMESPACES, core


def _global(version: str, kind: str, name: str, **fields: object) -> Object:
    return core(kind, name, **fields) | {"apiVersion": version}


def withhold_slices(rng: Random, world: list[Object]) -> None:
    """Makes a few pools incomplete."""
    for item in world:
        if item["kind"] == "ResourceSlice" and rng.random() < 0.04:
            item["spec"]["pool"]["resourceSliceCount"] = 2


def furnish(plane: Plane, rng: Random, world: list[Object], *, dra: bool) -> None:
    """Adds to a world whose pods are in place."""
    nodes = [each["metadata"]["name"] for each in world if each["kind"] == "Node"]
    for item in (*_classes(rng), *_unbound_claims(rng), *(_taint_rules(rng, nodes) if dra else ())):
        plane.create(item)
    time.sleep(0.5)
    for n in range(3):
        (pod,), _ = worlds.pod(rng, f"nominated-{n}", dra=False, rate=0.2)
        # The gate keeps it waiting, as it would while the pods that it has preempted end.
        pod["spec"]["schedulingGates"] = [{"name": "example.com/wait"}]
        pod["spec"] |= rng.choice(({}, {"priorityClassName": "high"}, {"priorityClassName": "low"}))
        plane.set_status(plane.create(pod), {"nominatedNodeName": rng.choice(nodes)})
    for namespace in rng.sample(list(NAMESPACES), 2):
        plane.create(core("LimitRange", "limits", namespace, spec={"limits": [_limits(rng)]}))
    time.sleep(1)


def _classes(rng: Random) -> Iterator[Object]:
    for name, value in (("high", 100), ("low", -100)):
        fields = {"value": value, "preemptionPolicy": "Never"}
        yield _global("scheduling.k8s.io/v1", "PriorityClass", name, **fields)
    scheduling = {
        "nodeSelector": rng.choice(({}, {"model": "h100"})),
        "tolerations": rng.choice(([], [{"key": "dedicated", "operator": "Exists"}])),
    }
    overhead = {"podFixed": {"cpu": rng.choice(("250m", "6")), "memory": "8Gi"}}
    fields = {"handler": "kata", "overhead": overhead, "scheduling": scheduling}
    yield _global("node.k8s.io/v1", "RuntimeClass", "kata", **fields)
    yield _global("storage.k8s.io/v1", "StorageClass", "at-once", provisioner="disk.example.com")


def _unbound_claims(rng: Random) -> Iterator[Object]:
    for namespace in NAMESPACES:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        source = rng.choice(({}, {"storageClassName": "at-once"}, {"volumeName": "data-0"}))
        yield core("PersistentVolumeClaim", "unbound", namespace, spec=spec | source)


def _taint_rules(rng: Random, nodes: list[str]) -> Iterator[Object]:
    selectors = (
        {"pool": rng.choice(nodes)},
        {"driver": NICS, "device": "nic-0"},
        {"driver": GPUS, "pool": rng.choice(nodes), "device": "gpu-0"},
        {"device": "gpu-1"},
    )
    for n, selector in enumerate(rng.sample(selectors, 2)):
        taint = {"key": "example.com/failing", "effect": rng.choice(("NoSchedule", "NoExecute"))}
        spec = {"deviceSelector": selector, "taint": taint}
        yield _global("resource.k8s.io/v1alpha3", "DeviceTaintRule", f"rule-{n}", spec=spec)


def _limits(rng: Random) -> Object:
    return rng.choice(
        (
            {"type": "Container", "default": {"cpu": "7", "memory": "24Gi"}},
            {"type": "Container", "default": {"cpu": "12"}, "defaultRequest": {"cpu": "5"}},
            {"type": "Container", "max": {"memory": "30Gi"}, "min": {"cpu": "1"}},
            {"type": "Container", "defaultRequest": {"ephemeral-storage": "30Gi"}},
            {"type": "Pod", "max": {"cpu": "6"}},
        )
    )


def vary(rng: Random, asked: list[Object], objects: list[Object]) -> list[str]:
    """Changes a pod and its claims in place, and gives further tags."""
    *claims, pod = asked
    spec, tags = pod["spec"], []

    def drawn(tag: str, rate: float) -> bool:
        hit = rng.random() < rate
        tags.extend([tag] * hit)
        return hit

    if drawn("limit_range", 0.4):
        resources = spec["containers"][0]["resources"]
        for name in rng.sample(("cpu", "memory"), rng.randint(1, 2)):
            amount = resources["limits"].pop(name)
            if rng.random() < 0.3:
                resources.setdefault("requests", {})[name] = amount
    if drawn("runtime_class", 0.25):
        spec["runtimeClassName"] = rng.choice(("kata",) * 9 + ("missing",))
    if drawn("priority", 0.4):
        spec["priorityClassName"] = rng.choice(("high", "low"))
    if drawn("unbound_volume_claim", 0.05):
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "unbound"}}]
    for claim, entry in zip(claims, spec.get("resourceClaims", ()), strict=True):
        devices = claim["spec"]["devices"]
        kinds = {each.get("exactly", {}).get("deviceClassName") for each in devices["requests"]}
        if "link" not in kinds and drawn("dra_distinct", 0.3):
            name = ROOT if "nic" in kinds else rng.choice((f"{GPUS}/numa", f"{GPUS}/parent"))
            devices["constraints"] = [{"distinctAttribute": name}]
        if drawn("dra_template", 0.4):
            claim |= {"kind": "ResourceClaimTemplate", "spec": {"spec": claim["spec"]}}
            entry["resourceClaimTemplateName"] = entry.pop("resourceClaimName")
    allocated = [
        each["metadata"]["name"]
        for each in objects
        if each["kind"] == "ResourceClaim"
        and each["metadata"]["namespace"] == pod["metadata"]["namespace"]
        and not each["metadata"].get("ownerReferences")
    ]
    if allocated and drawn("dra_allocated", 0.3):
        entry = {"name": "shared", "resourceClaimName": rng.choice(allocated)}
        spec.setdefault("resourceClaims", []).append(entry)
    return sorted(set(tags))
