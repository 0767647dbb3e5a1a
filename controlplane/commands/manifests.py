"""`slotboard manifests`: prints objects for `kubectl apply -f -`."""

import argparse
import sys
from importlib import import_module

import yaml

# Each is a module of `controlplane.manifests`.
SETS = {
    "agent": "the node agent, with its CRD, namespace, rights and policy",
    "access": "a least-privilege account with which a Slotboard server can connect",
    "webhook": "the configuration of the webhook that enforces quotas",
    "scheduler": "kube-scheduler's configuration for the extender, or a second scheduler",
}


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sets = parser.add_subparsers(metavar="WHAT", required=True)
    for name, summary in SETS.items():
        module = import_module(f"controlplane.manifests.{name}")
        subparser = sets.add_parser(name, help=summary, description=f"Print {summary}.")
        module.add_arguments(subparser)
        subparser.set_defaults(manifests=module.manifests)


def run(options: argparse.Namespace) -> int:
    yaml.dump_all(options.manifests(options), sys.stdout, Dumper, sort_keys=False, width=200)
    return 0
