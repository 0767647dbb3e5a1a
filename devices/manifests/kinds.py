"""Where each kind of workload keeps its pod templates, and how many pods each makes."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from devices.errors import Invalid

Path = tuple[str | int, ...]


class Place(NamedTuple):
    """One pod template of an object."""

    path: Path
    role: str  # empty where the kind has only one
    count: int  # type: ignore[assignment]
    labels: dict[str, str]  # those that its controller adds to each pod


class Rule(NamedTuple):
    path: str  # `*` stands for each entry of a mapping or a list
    pods: Callable[[Any, Any], int]  # from that entry, or else the template's parent; and the spec
    role: str = ""  # by default, the entry's key or name
    role_label: str = ""


def dig(value: Any, *path: str | int) -> Any:
    for key in path:
        if isinstance(value, list) and isinstance(key, int):
            value = value[key]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def mappings(value: Any, *path: str | int) -> Iterator[tuple[Path, Any]]:
    """Every mapping in an object, with its path."""
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from mappings(child, *path, key)


def _number(owner: Any, field: str, default: int = 1) -> int:
    """Raises Invalid."""
    if (value := dig(owner, field)) is None:
        return default
    digits = re.fullmatch(r"([0-9]{1,10})(\.0)?", str(value).strip())
    if not digits or int(digits[1]) >= 1 << 31:
        raise Invalid(f"{field} must be a whole number from 0 to 2,147,483,647.")
    return int(digits[1])


def _one(*_: Any) -> int:
    return 1


def _replicas(owner: Any, _: Any = None) -> int:
    return _number(owner, "replicas")


def _parallel(job: Any, _: Any = None) -> int:
    """A Job starts no more pods than it has completions to make."""
    at_once = _number(job, "parallelism")
    return min(at_once, _number(job, "completions", at_once))


def _ray_workers(group: Any, _: Any) -> int:
    least = _number(group, "minReplicas", 0)
    wanted = max(_number(group, "replicas", least), least)
    replicas = 0 if dig(group, "suspend") else min(wanted, _number(group, "maxReplicas", wanted))
    return replicas * _number(group, "numOfHosts")


def _group_workers(group: Any, spec: Any) -> int:
    """Without a template of its own, a group's leader is one more worker."""
    return _replicas(spec) * max(_number(group, "size") - bool(dig(group, "leaderTemplate")), 0)


def _ray(root: str) -> list[Rule]:
    return [
        Rule(f"{root}.headGroupSpec.template", _one, "head", "ray.io/node-type"),
        Rule(f"{root}.workerGroupSpecs.*.template", _ray_workers, "", "ray.io/group"),
    ]


def _kubeflow(prefix: str, role_label: str = "training.kubeflow.org/replica-type") -> list[Rule]:
    return [Rule(f"spec.{prefix}ReplicaSpecs.*.template", _replicas, "", role_label)]


_KUBEFLOW = {
    "PyTorch": "pytorch",
    "TF": "tf",
    "XGBoost": "xgb",
    "Paddle": "paddle",
    "JAX": "jax",
    "MX": "mx",
}
_REPLICATED = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
VOLCANO_JOB = "Job.batch.volcano.sh"

RULES: dict[str, list[Rule]] = {
    "Pod": [Rule("", _one)],
    "PodTemplate": [Rule("template", _one)],
    "DaemonSet": [Rule("spec.template", _one)],
    **{kind: [Rule("spec.template", _replicas)] for kind in _REPLICATED},
    "Job": [Rule("spec.template", _parallel)],
    "CronJob": [Rule("spec.jobTemplate.spec.template", _parallel)],
    **{f"{name}Job": _kubeflow(prefix) for name, prefix in _KUBEFLOW.items()},
    "MPIJob": _kubeflow("mpi", "training.kubeflow.org/job-role"),
    "JobSet": [
        Rule(
            "spec.replicatedJobs.*.template.spec.template",
            lambda job, _: _replicas(job) * _parallel(dig(job, "template", "spec")),
            role_label="jobset.sigs.k8s.io/replicatedjob-name",
        )
    ],
    "RayCluster": _ray("spec"),
    "RayJob": [*_ray("spec.rayClusterSpec"), Rule("spec.submitterPodTemplate", _one, "submitter")],
    "RayService": _ray("spec.rayClusterConfig"),
    "LeaderWorkerSet": [
        Rule("spec.leaderWorkerTemplate.leaderTemplate", lambda _, spec: _replicas(spec), "leader"),
        Rule("spec.leaderWorkerTemplate.workerTemplate", _group_workers, "worker"),
    ],
    VOLCANO_JOB: [Rule("spec.tasks.*.template", _replicas, "", "volcano.sh/task-spec")],
}

# The labels in which controllers put the workload's name. Affinity terms often select by them.
_NAME_LABELS = {
    "Job": ("job-name", "batch.kubernetes.io/job-name"),
    **{f"{name}Job": ("training.kubeflow.org/job-name",) for name in (*_KUBEFLOW, "MPI")},
    "JobSet": ("jobset.sigs.k8s.io/jobset-name",),
    "RayCluster": ("ray.io/cluster",),
    "LeaderWorkerSet": ("leaderworkerset.sigs.k8s.io/name",),
    VOLCANO_JOB: ("volcano.sh/job-name",),
}


def places(kind: str, name: str, raw: dict[str, Any]) -> list[Place]:
    """Of a kind that is not known, whatever looks like a pod template. Raises Invalid."""
    if str(raw.get("apiVersion")).startswith("batch.volcano.sh/") and kind == "Job":
        kind = VOLCANO_JOB
    if kind not in RULES:
        return _guessed(raw)
    named, found = dict.fromkeys(_NAME_LABELS.get(kind, ()), name), []
    for rule in RULES[kind]:
        for path, entry, key in _entries(raw, tuple(filter(None, rule.path.split(".")))):
            role = rule.role or key
            if dig(raw, *path) is not None or len(RULES[kind]) == 1:
                labels = named | ({rule.role_label: role.lower()} if rule.role_label else {})
                found.append(Place(path, role, rule.pods(entry, raw.get("spec")), labels))
    return found


def _entries(raw: dict[str, Any], pattern: tuple[str, ...]) -> Iterator[tuple[Path, Any, str]]:
    if "*" not in pattern:
        yield pattern, dig(raw, *pattern[:-1]), ""
        return
    star = pattern.index("*")
    entries = dig(raw, *pattern[:star])
    if isinstance(entries, dict | list):
        for key, entry in entries.items() if isinstance(entries, dict) else enumerate(entries):
            yield (*pattern[:star], key, *pattern[star + 1 :]), entry, _title(entry, key)


def _title(entry: Any, key: str | int) -> str:
    return str(dig(entry, "name") or dig(entry, "groupName") or key)


def _guessed(raw: dict[str, Any]) -> list[Place]:
    paths = [
        path for path, each in mappings(raw.get("spec"), "spec") if dig(each, "spec", "containers")
    ]
    found = []
    for path in paths:
        owner = dig(raw, *path[:-1])
        role = _title(owner, path[-2] if path[-1] == "template" and len(path) > 2 else path[-1])
        try:
            count = _replicas(owner) if dig(owner, "replicas") is not None else _parallel(owner)
        except Invalid:  # In a kind that is not known, the field may mean something else.
            count = 1
        found.append(Place(path, role if len(paths) > 1 else "", count, {}))
    return found
