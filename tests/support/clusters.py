"""Small clusters as lists of objects, and Fit on them without a database."""

import gzip
import json

from devices.scheduler.files import cluster_of, decode
from devices.simulations.rules import fit as simulation
from devices.simulations.rules.jobs import job_in
from tests.support import ROOT
from tests.support.fleet import pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HOST = "kubernetes.io/hostname"
RECORDED = sorted((ROOT / "tests/data/scheduler-cases").glob("*.jsonl.gz"))


def worlds(file):
    with gzip.open(file, "rt") as lines:
        return [json.loads(line) for line in lines]


def cluster(objects):
    return cluster_of(decode(each["kind"], each) for each in objects)


def fit(objects, manifest, **options):
    known = cluster(objects)
    return simulation.simulate(
        job_in(manifest, **options), {"": (known, list(known.nodes))}
    ).naming_holders()


def passing(result):
    """By node, the scheduler's own answer."""
    return {each.node: each.schedulable for each in result.nodes}


def deployment(replicas, name="web", namespace="default", **options):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod("p", **options)["spec"]}
    metadata = {"name": name, "namespace": namespace}
    return {
        "kind": "Deployment",
        "metadata": metadata,
        "spec": {"replicas": replicas, "template": template},
    }


def resident(name, on, labels=None, **options):
    made = pod(name, node=on, **options)
    made["metadata"]["labels"] = labels or {}
    return made | {"status": {"phase": "Running"}}


def near(app, key=HOST, kind="podAffinity"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def apart(app, key=HOST):
    return near(app, key, "podAntiAffinity")


def spread(app, *keys):
    rule = {"maxSkew": 1, "labelSelector": {"matchLabels": {"app": app}}}
    rules = [rule | {"topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"} for key in keys]
    return {"topologySpreadConstraints": rules}


def thing(kind, name, namespace="default", **fields):
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}
