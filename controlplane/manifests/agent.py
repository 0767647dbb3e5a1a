"""The agent: its resource, its rights, the policy that narrows them, and its DaemonSet."""

import argparse
from dataclasses import replace

from controlplane.manifests import crd
from controlplane.manifests.daemonset import NAME, HostFiles, daemonset
from controlplane.manifests.distributions import DISTRIBUTIONS
from controlplane.manifests.objects import (
    NAMESPACE,
    Manifest,
    grant,
    restriction,
    rule,
    service_account,
    shared_namespace,
)
from devices.inventory.report import GROUP, PLURAL

IMAGE = "slotboard-agent:0.1.0"
NODE_CLAIM = "authentication.kubernetes.io/node-name"

CLUSTER_RULES = [
    rule("", "nodes nodes/configz", "get"),
    rule("", "pods", "list"),  # for `dump` only
    rule(GROUP, PLURAL, "get create patch"),
]
NAMESPACE_RULES = [rule("coordination.k8s.io", "leases", "create patch")]
OPENSHIFT_RULE = rule("security.openshift.io", "securitycontextconstraints", "use", "privileged")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--image", type=_image, default=IMAGE, metavar="REF", help=f"(default: {IMAGE})"
    )
    parser.add_argument(
        "--distribution",
        choices=DISTRIBUTIONS,
        type=str.lower,
        default="kubeadm",
        help="whose paths the nodes have (default: kubeadm)",
    )
    paths = parser.add_argument_group("paths on the nodes")
    for flag, meaning in (
        ("--kubelet-dir", "the kubelet's root folder, if not the distribution's"),
        ("--kubelet-config", "the kubelet's --config, for where its /configz is closed"),
        ("--kubelet-config-dir", "the kubelet's --config-dir, likewise"),
        ("--kubelet-cert", "the kubelet's serving certificate, if it signs its own"),
        ("--cri-socket", "the container runtime's socket, for Akri 0.12 and older"),
    ):
        paths.add_argument(flag, type=_host_path, metavar="PATH", help=meaning)
    paths.add_argument(
        "--kubelet-flags",
        type=_host_path,
        action="append",
        default=[],
        metavar="PATH",
        help="a file of the kubelet's flags; may be repeated",
    )


def manifests(options: argparse.Namespace) -> list[Manifest]:
    distribution = DISTRIBUTIONS[options.distribution]
    distribution = replace(
        distribution, kubelet_dir=options.kubelet_dir or distribution.kubelet_dir
    )
    files = HostFiles(
        options.kubelet_config,
        options.kubelet_config_dir,
        tuple(options.kubelet_flags),
        options.cri_socket,
        options.kubelet_cert,
    )
    local_rules = NAMESPACE_RULES + ([OPENSHIFT_RULE] if distribution.openshift else [])
    return [
        crd.definition(),
        *shared_namespace("agent"),
        *policy(),  # before the rights that it narrows
        service_account(NAME, "agent"),
        *grant(NAME, "agent", NAME, CLUSTER_RULES),
        *grant(NAME, "agent", NAME, local_rules, NAMESPACE),
        daemonset(options.image, distribution, files),
    ]


def policy() -> list[Manifest]:
    """RBAC cannot say "its own node". A pod's token names the node that the pod runs on.

    A token that names none was issued by an administrator, since the agent may not ask for one.
    """
    written = {GROUP: PLURAL, "coordination.k8s.io": "leases"}
    matched = [
        {
            "apiGroups": [group],
            "apiVersions": ["*"],
            "operations": ["CREATE", "UPDATE"],
            "resources": [resource],
        }
        for group, resource in written.items()
    ]
    nodes = f"request.userInfo.?extra[?'{NODE_CLAIM}'].orValue([])"
    own_node = f"{nodes}.all(node, node == object.metadata.name)"
    message = "An agent may write only its own node's report and Lease."
    return restriction(NAME, "agent", NAME, matched, own_node, message)


def _image(text: str) -> str:
    if len(text.split()) != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not an image reference")
    return text.strip()


def _host_path(text: str) -> str:
    path = text.strip().rstrip("/")
    if not path.startswith("/"):
        raise argparse.ArgumentTypeError(f"{text!r} is not an absolute path below /")
    return path
