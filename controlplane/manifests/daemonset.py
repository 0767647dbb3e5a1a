"""The agent's DaemonSet."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from controlplane.manifests.distributions import DEFAULT_ROOT, Distribution
from controlplane.manifests.objects import NAMESPACE, Manifest, labels, manifest

NAME = "slotboard-agent"
KUBELET = "/host/kubelet"


@dataclass(frozen=True)
class HostFiles:
    """Optional paths on the node, each named after the agent's flag that takes it."""

    kubelet_config: str | None = None
    kubelet_config_dir: str | None = None
    kubelet_flags: tuple[str, ...] = ()
    cri_socket: str | None = None
    kubelet_cert: str | None = None


class _Mount(NamedTuple):
    name: str
    flag: str
    host_path: str
    type: str
    inside: str = ""  # the file that the flag names, where a folder is mounted for its sake


def daemonset(image: str, distribution: Distribution, files: HostFiles) -> Manifest:
    mounts = list(_mounts(distribution, files))
    pod = {
        "serviceAccountName": NAME,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "tolerations": [{"operator": "Exists"}],
        "enableServiceLinks": False,
        "containers": [_container(image, distribution, mounts)],
        "volumes": [
            *({"name": m.name, "hostPath": {"path": m.host_path, "type": m.type}} for m in mounts),
            {"name": "empty", "emptyDir": {}},
        ],
    }
    spec = {
        "selector": {"matchLabels": labels("agent")},
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "10%"}},
        "template": {"metadata": {"labels": labels("agent")}, "spec": pod},
    }
    return manifest("apps/v1", "DaemonSet", NAME, "agent", NAMESPACE, spec=spec)


def _mounts(distribution: Distribution, files: HostFiles) -> Iterator[_Mount]:
    # The whole folder, because the kubelet replaces its checkpoints by renaming.
    yield _Mount("kubelet", "kubelet-dir", distribution.kubelet_dir, "Directory")
    yield _Mount("sys", "sysfs", "/sys", "Directory")
    if distribution.kubelet_dir != DEFAULT_ROOT:
        plugins = f"{DEFAULT_ROOT}/device-plugins"
        yield _Mount("device-plugins", "device-plugins-dir", plugins, "Directory")
    if files.kubelet_config:
        yield _Mount("kubelet-config", "kubelet-config", files.kubelet_config, "File")
    if folder := files.kubelet_config_dir:
        yield _Mount("kubelet-config-dir", "kubelet-config-dir", folder, "Directory")
    if files.kubelet_cert:
        yield _Mount("kubelet-cert", "kubelet-cert", files.kubelet_cert, "File")
    for number, path in enumerate(files.kubelet_flags):
        yield _Mount(f"kubelet-flags-{number}", "kubelet-flags", path, "File")
    if files.cri_socket:
        # Its folder, because a runtime that restarts makes a new socket.
        folder, socket = posixpath.split(files.cri_socket)
        yield _Mount("runtime", "cri-socket", folder, "Directory", f"/{socket}")


def _container(image: str, distribution: Distribution, mounts: list[_Mount]) -> Manifest:
    security: Manifest = {
        "runAsUser": 0,  # The kubelet's socket and checkpoints are root's.
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    if distribution.openshift:
        security["seLinuxOptions"] = {"type": "spc_t"}
    variables = {"NODE_NAME": "spec.nodeName", "NODE_IP": "status.hostIP"}
    visible = [{"name": m.name, "mountPath": f"/host/{m.name}", "readOnly": True} for m in mounts]
    for mount in visible:
        if mount["name"] in ("kubelet", "runtime"):
            # Otherwise our copies of other pods' mounts would outlive those pods.
            mount["mountPropagation"] = "HostToContainer"
    hidden = [
        {"name": "empty", "mountPath": f"{KUBELET}/{folder}", "readOnly": True}
        for folder in distribution.masked
    ]
    return {
        "name": "agent",
        "image": image,
        "command": ["slotboard-agent"],
        "args": [
            "run",
            "--node=$(NODE_NAME)",
            "--kubelet-address=$(NODE_IP)",
            *(f"--{mount.flag}=/host/{mount.name}{mount.inside}" for mount in mounts),
        ],
        "env": [
            {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}
            for name, path in variables.items()
        ],
        "resources": {"requests": {"cpu": "10m", "memory": "80Mi"}, "limits": {"memory": "200Mi"}},
        "securityContext": security,
        "volumeMounts": visible + hidden,
    }
