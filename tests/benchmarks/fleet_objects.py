"""Nodes and pods with the bulk that a production API server gives them."""

import hashlib
import uuid

BORN = "2025-03-01T08:00:00Z"


def uid_of(*names):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(names)))


def metadata(kind, name, namespace="", **more):
    scope = {"namespace": namespace} if namespace else {}
    identity = {"uid": uid_of(kind, namespace, name), "resourceVersion": "1"}
    return {"name": name, **scope, **identity, "creationTimestamp": BORN, **more}


def node(name, labels, capacity, allocatable):
    conditions = [
        _condition(kind, status, lastHeartbeatTime=BORN, reason=f"Kubelet{kind}")
        for kind, status in (
            ("MemoryPressure", "False"),
            ("DiskPressure", "False"),
            ("PIDPressure", "False"),
            ("Ready", "True"),
        )
    ]
    images = [
        {"names": [_image(f"app-{n}"), _image_id(f"app-{n}")], "sizeBytes": 10**8 + n}
        for n in range(25)
    ]
    usual = {"hostname": name, "os": "linux", "arch": "amd64"}
    labels = {f"kubernetes.io/{key}": value for key, value in usual.items()} | labels
    info = {"kubeletVersion": "v1.34.3", "architecture": "amd64", "operatingSystem": "linux"}
    status = {
        "capacity": capacity,
        "allocatable": allocatable,
        "conditions": conditions,
        "addresses": [{"type": "Hostname", "address": name}],
        "nodeInfo": info,
        "images": images,
    }
    return _managed("Node", metadata("Node", name, labels=labels), {}, status)


def pod_name(suffix, app):
    return f"{app}-{_hex(app)[:9]}-{suffix}"


def pod(name, namespace, app, node_name, resources):
    """A running pod of a Deployment: its `main` container has `resources`, beside a proxy."""
    replica_set = name.rpartition("-")[0]
    revision = replica_set.removeprefix(f"{app}-")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": replica_set}
    owner |= {"uid": uid_of(namespace, replica_set), "controller": True}
    meta = metadata(
        "Pod",
        name,
        namespace,
        labels={"app.kubernetes.io/name": app, "pod-template-hash": revision},
        annotations={"prometheus.io/scrape": "true", "checksum/config": _hex(app)},
        ownerReferences=[owner],
    )
    small = {"cpu": "100m", "memory": "128Mi"}
    containers = [_container("main", app, resources), _container("proxy", "proxy", small)]
    spec = {
        "nodeName": node_name,
        "containers": containers,
        "serviceAccountName": "default",
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute"}
            for key in ("not-ready", "unreachable")
        ],
        "volumes": [
            {"name": "config", "configMap": {"name": app, "defaultMode": 420}},
            {"name": "scratch", "emptyDir": {}},
        ],
    }
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running",
        "qosClass": "Guaranteed",
        "startTime": BORN,
        "hostIP": "10.0.0.1",
        "podIP": "10.128.0.1",
        "conditions": [_condition(kind, "True") for kind in kinds],
        "containerStatuses": [_running(container, meta["uid"]) for container in containers],
    }
    return _managed("Pod", meta, spec, status)


def _container(name, app, resources):
    settings = ("LOG_LEVEL", "METRICS_ADDRESS", "OTEL_ENDPOINT", "CONFIG_PATH", "REGION", "TIER")
    return {
        "name": name,
        "image": _image(app),
        "args": ["--config=/etc/app/config.yaml", "--listen=:8080"],
        "env": [{"name": key, "value": f"{app}-{key.lower()}"} for key in settings],
        "ports": [{"name": name, "containerPort": 8080 + len(name), "protocol": "TCP"}],
        "resources": {"requests": resources, "limits": resources},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": name}, "periodSeconds": 10},
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/app", "readOnly": True},
            {"name": "scratch", "mountPath": "/tmp"},
        ],
    }


def _running(container, pod_uid):
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": _image_id(container["name"]),
        "containerID": f"containerd://{_hex(pod_uid + container['name'])}",
        "state": {"running": {"startedAt": BORN}},
        "ready": True,
        "started": True,
        "restartCount": 0,
    }


def _condition(kind, status, **more):
    return {"type": kind, "status": status, "lastTransitionTime": BORN, **more}


def _managed(kind, meta, spec, status):
    """The whole object. Its managedFields are, as usual, a third of it."""
    entry = {"operation": "Update", "apiVersion": "v1", "time": BORN, "fieldsType": "FieldsV1"}
    managers = [
        entry | {"manager": "kube-controller-manager", "fieldsV1": _fields({"spec": spec})},
        entry | {"manager": "kubelet", "fieldsV1": _fields({"status": status})},
    ]
    meta = meta | {"managedFields": managers}
    return {"apiVersion": "v1", "kind": kind, "metadata": meta, "spec": spec, "status": status}


def _fields(value):
    if isinstance(value, dict):
        return {f"f:{key}": _fields(each) for key, each in value.items()}
    if isinstance(value, list):
        keyed = [each for each in value if isinstance(each, dict) and "name" in each]
        return {f'k:{{"name":"{each["name"]}"}}': _fields(each) for each in keyed}
    return {}


def _image(app):
    return f"registry.example.com/{app}:1.4.2"


def _image_id(app):
    return f"registry.example.com/{app}@sha256:{_hex(app)}"


def _hex(text):
    return hashlib.sha256(text.encode()).hexdigest()
