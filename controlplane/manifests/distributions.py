"""Where Kubernetes distributions keep the kubelet's files."""

from dataclasses import dataclass

# The kubelet keeps `device-plugins` here even when its root is elsewhere.
DEFAULT_ROOT = "/var/lib/kubelet"


@dataclass(frozen=True)
class Distribution:
    kubelet_dir: str = DEFAULT_ROOT
    # Folders with secrets, hidden from the agent. Each must exist: a mount point cannot be made
    # inside a read-only mount.
    masked: tuple[str, ...] = ("pods", "plugins", "pki")
    openshift: bool = False


DISTRIBUTIONS = {
    "kubeadm": Distribution(),
    "k3s": Distribution(masked=("pods", "plugins")),
    "k0s": Distribution("/var/lib/k0s/kubelet"),
    "microk8s": Distribution("/var/snap/microk8s/common/var/lib/kubelet", ("pods", "plugins")),
    "openshift": Distribution(openshift=True),
    "eks": Distribution(),
    "gke": Distribution(),
    "aks": Distribution(),
}
