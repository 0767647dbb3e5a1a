"""Writes what the chart shares with `slotboard manifests` into the chart: `make chart`."""

import argparse
from dataclasses import asdict
from pathlib import Path
from types import ModuleType

import yaml

from controlplane.commands.manifests import Dumper
from controlplane.manifests import agent, rights, webhook
from controlplane.manifests.distributions import DISTRIBUTIONS
from controlplane.manifests.guards import guards_only
from controlplane.manifests.objects import shared_namespace

FILE = Path(__file__).parent / "slotboard/files/generated.yaml"


def _options(module: ModuleType, *flags: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    module.add_arguments(parser)
    return parser.parse_args(flags)


def text() -> str:
    # Helm has its own way to keep the namespace.
    _, *keeping = shared_namespace("agent")
    printed = agent.manifests(_options(agent))
    fixed = {each["kind"]: each for each in printed if each not in keeping}
    del fixed["DaemonSet"]
    options = _options(webhook, "--cluster=in-cluster", "--service=slotboard/hooks")
    [hook] = webhook.objects(options, "/hooks/in-cluster/validate")  # The chart adds the secret.
    shared = {
        "namespace": fixed.pop("Namespace"),
        "agent": list(fixed.values()),
        "openshiftRule": agent.OPENSHIFT_RULE,
        "distributions": {name: asdict(each) for name, each in DISTRIBUTIONS.items()},
        "rules": {
            "read": rights.READ,
            "leases": rights.READ_LEASES,
            "write": rights.WRITE,
            "dryRun": rights.DRY_RUN,
        },
        "dryRunsOnly": rights.dry_runs_only("slotboard", "server", "slotboard"),
        "guardsOnly": guards_only("slotboard", "server", "slotboard"),
        "webhook": hook,
    }
    heading = "# Written by `make chart` from controlplane/manifests. Do not edit.\n"
    return heading + yaml.dump(shared, None, Dumper, sort_keys=False, default_flow_style=None)


if __name__ == "__main__":
    FILE.write_text(text())
