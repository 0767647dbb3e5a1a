"""DRA's objects, valid for a real API server and for `Fleet`."""

import copy

from tests.support.fleet import metadata

DRIVER = "gpu.example.com"
API = "resource.k8s.io/v1"
TYPES = {str: "string", int: "int", bool: "bool"}


def device(name, attributes=None, *, numa=None, capacity=None, **more):
    """An attribute that is a dict is taken as it is."""
    given = (attributes or {}) | ({} if numa is None else {"resource.kubernetes.io/numaNode": numa})
    typed = {k: v if isinstance(v, dict) else {TYPES[type(v)]: v} for k, v in given.items()}
    amounts = {key: {"value": value} for key, value in (capacity or {}).items()}
    return {"name": name, "attributes": typed, "capacity": amounts} | more


def gpus(node, count=4):
    return [device(f"gpu-{n}", {"uuid": f"GPU-{node}-{n}"}, numa=n // 2) for n in range(count)]


def resource_slice(pool, devices, *, driver=DRIVER, generation=1, of=1, part=0, **spec):
    """On the node that is named like its pool, unless `spec` says otherwise."""
    version = {"name": pool, "generation": generation, "resourceSliceCount": of}
    placed = {"allNodes", "nodeSelector", "perDeviceNodeSelection", "nodeName"} & spec.keys()
    return {
        "apiVersion": API,
        "kind": "ResourceSlice",
        "metadata": metadata(f"{pool.replace('/', '-')}-{driver}-{generation}-{part}"),
        "spec": {"driver": driver, "pool": version, "devices": devices}
        | ({} if placed else {"nodeName": pool})
        | spec,
    }


def device_class(name=DRIVER, expression=f'device.driver == "{DRIVER}"', **spec):
    return {
        "apiVersion": API,
        "kind": "DeviceClass",
        "metadata": metadata(name),
        "spec": {"selectors": [{"cel": {"expression": expression}}]} | spec,
    }


def claim(name, *, namespace="default", of=DRIVER, requests=None, **exactly):
    requests = requests or [{"name": "gpu", "exactly": {"deviceClassName": of} | exactly}]
    return {
        "apiVersion": API,
        "kind": "ResourceClaim",
        "metadata": metadata(name, namespace),
        "spec": {"devices": {"requests": requests}},
    }


def result(pool, name, *, driver=DRIVER, request="gpu", **more):
    return {"request": request, "driver": driver, "pool": pool, "device": name} | more


def allocated(pending, *results, to=()):
    """A copy of the claim with these results, reserved for the pods in `to`."""
    users = [
        {"resource": "pods", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
        for pod in to
    ]
    status = {"allocation": {"devices": {"results": list(results)}}, "reservedFor": users}
    return copy.deepcopy(pending) | {"status": status}


def user(name, claim_name, *, namespace="default", node=""):
    """A pod whose second container uses the claim."""
    containers = [
        {"name": "log", "image": "log"},
        {"name": "app", "image": "app", "resources": {"claims": [{"name": "it"}]}},
    ]
    claims = [{"name": "it", "resourceClaimName": claim_name}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata(name, namespace),
        "spec": {"nodeName": node, "containers": containers, "resourceClaims": claims},
    }


def give(fleet, name, *results, namespace="default", node="n1", **request):
    """Start a pod with a claim of the same name. Returns both."""
    pod = user(name, name, namespace=namespace, node=node)
    held = allocated(claim(name, namespace=namespace, **request), *results, to=[pod])
    fleet.put(pod, held)
    return pod, held
