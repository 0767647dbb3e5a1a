"""The definition of the NodeReport resource."""

from controlplane.manifests.objects import Manifest, manifest
from devices.inventory.report import GROUP, PLURAL, VERSION


def definition() -> Manifest:
    schema = {
        "type": "object",
        "description": "What Slotboard's agent read on the node of the same name.",
        "required": ["digest", "report"],
        "properties": {
            "digest": {
                "type": "string",
                "maxLength": 64,
                "description": "Names this report in the agent's Lease.",
            },
            # Open, because the API server would prune a newer agent's fields. Atomic, because
            # it would otherwise track the owner of every one.
            "report": {
                "type": "object",
                "description": "Topology, kubelet settings, devices, and who holds what.",
                "x-kubernetes-preserve-unknown-fields": True,
                "x-kubernetes-map-type": "atomic",
            },
        },
    }
    columns = [
        ("Topology policy", "string", ".report.settings.topologyManagerPolicy"),
        ("Settings from", "string", ".report.settingsSource"),
        ("Problem", "string", ".report.problems[0].message"),
        ("Age", "date", ".metadata.creationTimestamp"),
    ]
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path} for name, kind, path in columns
        ],
    }
    spec = {
        "group": GROUP,
        "scope": "Cluster",
        "names": {"kind": "NodeReport", "plural": PLURAL, "singular": "nodereport"},
        "versions": [version],
    }
    name = f"{PLURAL}.{GROUP}"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, "agent", spec=spec)
