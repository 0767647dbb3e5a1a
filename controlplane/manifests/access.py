"""An account with which a Slotboard server can connect to the cluster."""

import argparse

from controlplane.manifests import rights
from controlplane.manifests.guards import guards_only
from controlplane.manifests.objects import (
    NAMESPACE,
    Manifest,
    grant,
    manifest,
    service_account,
    shared_namespace,
)

ACCOUNT = "slotboard-access"
COMPONENT = "access"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-writes",
        action="store_true",
        help="also grant what repairs, bindings, cordons, taints and the scheduler extender need",
    )
    parser.add_argument(
        "--token-secret",
        action="store_true",
        help=f"add the Secret {ACCOUNT}, which the cluster fills with a token that never expires",
    )


def manifests(options: argparse.Namespace) -> list[Manifest]:
    # One role, so that applying this again without --allow-writes takes the rights away.
    rules = rights.READ + (rights.WRITE + rights.DRY_RUN if options.allow_writes else [])
    return [
        *shared_namespace(COMPONENT),
        *(rights.dry_runs_only(ACCOUNT, COMPONENT, ACCOUNT) if options.allow_writes else []),
        *(guards_only(ACCOUNT, COMPONENT, ACCOUNT) if options.allow_writes else []),
        service_account(ACCOUNT, COMPONENT),
        *grant(ACCOUNT, COMPONENT, ACCOUNT, rules),
        *grant(ACCOUNT, COMPONENT, ACCOUNT, rights.READ_LEASES, NAMESPACE),
        *([_token_secret()] if options.token_secret else []),
    ]


def _token_secret() -> Manifest:
    kind = "kubernetes.io/service-account-token"
    secret = manifest("v1", "Secret", ACCOUNT, COMPONENT, NAMESPACE, type=kind)
    secret["metadata"]["annotations"] = {"kubernetes.io/service-account.name": ACCOUNT}
    return secret
