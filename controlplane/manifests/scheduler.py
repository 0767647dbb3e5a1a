"""kube-scheduler's configuration for the extender, alone or with a second scheduler to run it."""

import argparse
import hashlib

import yaml

from controlplane.manifests import arguments
from controlplane.manifests.objects import (
    NAMESPACE,
    Manifest,
    grant,
    labels,
    manifest,
    role_binding,
    rule,
    service_account,
    shared_namespace,
)

NAME = "slotboard-scheduler"
COMPONENT = "scheduler"
USUAL_RESOURCE = "nvidia.com/gpu"
CONFIG_FOLDER, CLIENT_FOLDER = "/etc/scheduler", "/etc/scheduler-client"
PORT = 10259
# Above the sum of the default plugins' weights for spreading, which strands devices.
WEIGHT = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_cluster_and_authority(parser)
    parser.add_argument(
        "--url",
        required=True,
        type=arguments.url,
        help="where the scheduler reaches the hooks: https://HOST:PORT",
    )
    parser.add_argument(
        "--resource",
        action="append",
        type=arguments.resource,
        metavar="NAME",
        help=f"extend only pods that ask for this; may be repeated (default: {USUAL_RESOURCE}, "
        "or with --second, all of that scheduler's pods)",
    )
    parser.add_argument(
        "--no-bind",
        action="store_true",
        help="only filter and score: pods still start while Slotboard is down, but may race",
    )
    way = parser.add_mutually_exclusive_group()
    way.add_argument(
        "--client-cert",
        nargs=2,
        metavar=("CERT", "KEY"),
        help="where the scheduler finds its client certificate; needed off loopback",
    )
    way.add_argument(
        "--second",
        metavar="IMAGE",
        help=f"print a second scheduler, {NAME}, that runs this kube-scheduler image, with its "
        f"client certificate from the TLS Secret {NAME}",
    )
    parser.add_argument(
        "--scheduler-kubeconfig",
        default="/etc/kubernetes/scheduler.conf",
        metavar="PATH",
        help="where the cluster's own scheduler finds its kubeconfig (default: %(default)s)",
    )


def manifests(options: argparse.Namespace) -> list[Manifest]:
    if not options.second:
        extender = _extender(options, options.resource or [USUAL_RESOURCE], options.client_cert)
        connection = {"kubeconfig": options.scheduler_kubeconfig}
        return [_configuration(extender, clientConnection=connection)]
    pair = [f"{CLIENT_FOLDER}/tls.crt", f"{CLIENT_FOLDER}/tls.key"]
    configuration = _configuration(
        _extender(options, options.resource or [], pair),
        profiles=[{"schedulerName": NAME}],
        leaderElection={"leaderElect": True, "resourceName": NAME, "resourceNamespace": NAMESPACE},
    )
    text = yaml.safe_dump(configuration, sort_keys=False)
    lease = [
        rule("coordination.k8s.io", "leases", "create"),
        rule("coordination.k8s.io", "leases", "get update", NAME),
    ]
    return [
        *shared_namespace(COMPONENT),
        service_account(NAME, COMPONENT),
        _built_in("system:kube-scheduler"),
        _built_in("system:volume-scheduler"),
        _built_in("extension-apiserver-authentication-reader", "kube-system"),
        *grant(NAME, COMPONENT, NAME, lease, NAMESPACE),
        manifest("v1", "ConfigMap", NAME, COMPONENT, NAMESPACE, data={"config.yaml": text}),
        _deployment(options.second, text),
    ]


def _configuration(extender: Manifest, **more: object) -> Manifest:
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        **more,
        # Otherwise it samples a large cluster, and gives up if we refuse the whole sample.
        "percentageOfNodesToScore": 100,
        "extenders": [extender],
    }


def _extender(
    options: argparse.Namespace, resources: list[str], pair: list[str] | None
) -> Manifest:
    tls = {"caData": options.ca_file} if options.ca_file else {}
    if pair:
        tls |= {"certFile": pair[0], "keyFile": pair[1]}
    return {
        "urlPrefix": f"{options.url}/hooks/{options.cluster}/scheduler",
        "filterVerb": "filter",
        "prioritizeVerb": "prioritize",
        "preemptVerb": "preempt",
        **({} if options.no_bind else {"bindVerb": "bind"}),
        "weight": WEIGHT,
        "nodeCacheCapable": True,
        "managedResources": [{"name": name} for name in resources],
        "ignorable": options.no_bind,
        "httpTimeout": "15s",
        # With enableHTTPS and no authority, the scheduler would trust any certificate at all.
        "enableHTTPS": bool(options.ca_file),
        "tlsConfig": tls,
    }


def _built_in(role: str, within: str = "") -> Manifest:
    return role_binding(f"{NAME}-{role.removeprefix('system:')}", COMPONENT, NAME, role, within)


def _deployment(image: str, configuration: str) -> Manifest:
    def probe(path: str) -> Manifest:
        return {"httpGet": {"path": path, "port": PORT, "scheme": "HTTPS"}}

    container = {
        "name": "scheduler",
        "image": image,
        "command": ["kube-scheduler", f"--config={CONFIG_FOLDER}/config.yaml"],
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "livenessProbe": probe("/healthz") | {"initialDelaySeconds": 15},
        "readinessProbe": probe("/healthz"),
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumeMounts": [
            {"name": "config", "mountPath": CONFIG_FOLDER, "readOnly": True},
            {"name": "client", "mountPath": CLIENT_FOLDER, "readOnly": True},
        ],
    }
    # It reads its file only at start, so a change must replace the pods.
    digest = {"slotboard.dev/configuration": hashlib.sha256(configuration.encode()).hexdigest()}
    template = {
        "metadata": {"labels": labels(COMPONENT), "annotations": digest},
        "spec": {
            "serviceAccountName": NAME,
            "containers": [container],
            "volumes": [
                {"name": "config", "configMap": {"name": NAME}},
                {"name": "client", "secret": {"secretName": NAME}},
            ],
        },
    }
    spec = {"replicas": 2, "selector": {"matchLabels": labels(COMPONENT)}, "template": template}
    return manifest("apps/v1", "Deployment", NAME, COMPONENT, NAMESPACE, spec=spec)
