"""The configuration that sends a cluster's new pods and ResourceClaims to the quota webhook."""

import argparse
import os
import sys
from pathlib import Path

from controlplane import datadir, webhook_secret
from controlplane.cli import absolute_path
from controlplane.manifests import arguments
from controlplane.manifests.objects import ADMISSION, NAMESPACE, Manifest, grant, manifest
from controlplane.manifests.rights import DRY_RUN, PODS, dry_runs_only
from devices.inventory import dra
from devices.inventory.warnings import QUOTA_WEBHOOK

NAME = "slotboard-quota"
COMPONENT = "webhook"
TIMEOUT_SECONDS = 3
EXEMPT = ["kube-system", "kube-public", "kube-node-lease", NAMESPACE]
CLAIMS = {"apiGroups": [dra.GROUP], "apiVersions": ["*"], "resources": ["resourceclaims"]}
RESIZED = "has(request.subResource) && request.subResource == 'resize'"
GATED = "has({0}.spec.schedulingGates) && size({0}.spec.schedulingGates) > 0"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_cluster_and_authority(parser)
    address = parser.add_mutually_exclusive_group(required=True)
    address.add_argument(
        "--url",
        type=arguments.url,
        help="where the API server reaches the hooks: https://HOST:PORT",
    )
    address.add_argument(
        "--service",
        type=arguments.service,
        metavar="NAMESPACE/NAME[:PORT]",
        help="or their Service",
    )
    parser.add_argument(
        "--exempt",
        action="append",
        default=[],
        type=arguments.name,
        metavar="NAMESPACE",
        help=f"leave this namespace alone, besides {', '.join(EXEMPT)}; may be repeated",
    )
    parser.add_argument(
        "--fail-closed",
        action="store_true",
        help="refuse all new pods while the webhook is unreachable, instead of admitting them",
    )
    parser.add_argument(
        "--probe-as",
        type=arguments.name,
        metavar="ACCOUNT",
        help=f"let this service account of namespace {NAMESPACE} create pods, as dry runs only",
    )
    parser.add_argument(
        "--data-dir",
        type=absolute_path,
        default=datadir.location(),
        metavar="D",
        help="the server's, whose key gives the secret in the address (default: %(default)s)",
    )


def manifests(options: argparse.Namespace) -> list[Manifest]:
    path = f"/hooks/{options.cluster}/validate"
    if key := _key(options.data_dir):
        path += f"/{webhook_secret.for_cluster(options.cluster, key)}"
    return objects(options, path)


def _key(folder: Path) -> str:
    """The server's. It says where it looked, as this may be another machine than the server."""
    if key := os.environ.get("SLOTBOARD_WEBHOOK_KEY", "").strip():
        return key
    for each in (folder, folder / datadir.DEMO_FOLDER):
        if key := datadir.existing_key(each):
            if key == datadir.stored_key(each):
                print(f"The address has the secret of the server in {each}.", file=sys.stderr)
            return key
    print(
        f"There is no installation in {folder}, so the address has no secret. It works only on "
        "loopback or with --hooks-client-ca. Otherwise give the server's --data-dir or variables.",
        file=sys.stderr,
    )
    return ""


def objects(options: argparse.Namespace, path: str) -> list[Manifest]:
    exempt = {*EXEMPT, *options.exempt}
    client: Manifest
    if options.service:
        client = {"service": options.service | {"path": path}}
        exempt.add(options.service["namespace"])  # or it could block its own restart
    else:
        client = {"url": options.url + path}
    if options.ca_file:
        client["caBundle"] = options.ca_file
    others = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": sorted(exempt)}
    webhook = {
        "name": QUOTA_WEBHOOK,
        "admissionReviewVersions": ["v1"],
        "clientConfig": client,
        "rules": [
            PODS | {"operations": ["CREATE", "UPDATE"]},
            PODS | {"operations": ["UPDATE"], "resources": ["pods/resize"]},
            CLAIMS | {"operations": ["CREATE"]},
        ],
        "matchConditions": [
            {"name": "not-gated", "expression": f"!({GATED.format('object')})"},
            {
                "name": "created-resized-or-ungated",
                "expression": f"request.operation == 'CREATE' || {RESIZED} || "
                + GATED.format("oldObject"),
            },
        ],
        "namespaceSelector": {"matchExpressions": [others]},
        "sideEffects": "NoneOnDryRun",
        "failurePolicy": "Fail" if options.fail_closed else "Ignore",
        "timeoutSeconds": TIMEOUT_SECONDS,
    }
    return [
        manifest(ADMISSION, "ValidatingWebhookConfiguration", NAME, COMPONENT, webhooks=[webhook]),
        *(_probe_right(options.probe_as) if options.probe_as else []),
    ]


def _probe_right(account: str) -> list[Manifest]:
    name = f"{NAME}-probe"
    return [
        *dry_runs_only(name, COMPONENT, account),
        *grant(name, COMPONENT, account, DRY_RUN),
    ]
