"""From manifests as people have them to the pods that they would create."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from devices.errors import Ambiguous, Invalid
from devices.inventory.base import Value
from devices.inventory.objects import Metadata, Pod, Toleration
from devices.sources.documents import TEMPLATE_HINT, check_extent, load_documents
from devices.sources.pod_specs import new_pod

_TEMPLATES = {
    "Pod": (),
    "PodTemplate": ("template",),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    **dict.fromkeys(
        ("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "ReplicationController"),
        ("spec", "template"),
    ),
}
# What the API server gives every pod, and the DaemonSet controller its own.
_TOLERATED = (("not-ready", "NoExecute"), ("unreachable", "NoExecute"))
_TOLERATED_BY_DAEMONS = (
    *_TOLERATED,
    *((f"{kind}-pressure", "NoSchedule") for kind in ("disk", "memory", "pid")),
    ("unschedulable", "NoSchedule"),
)


class Manifest(Value, frozen=True):
    kind: str
    name: str
    pod: Pod
    replicas: int = 1
    unmodelled: tuple[str, ...] = ()  # what bears on placement, but is not kept in a Pod

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"


def read_manifest(source: Any, workload: str = "") -> Manifest:
    """The one workload in YAML or JSON text, or in decoded JSON. Raises Invalid or Ambiguous.

    `workload`, as `NAME` or `KIND/NAME`, chooses among several.
    """
    found = read_manifests(source)
    titles = [manifest.title for manifest in found]
    chosen = [m for m in found if workload.lower() in ("", m.name.lower(), m.title.lower())]
    if len(chosen) == 1:
        return chosen[0]
    listed = ", ".join(titles[:10]) + (", ..." if len(titles) > 10 else "")
    if not chosen:
        raise Invalid(f"The manifest has no workload {workload[:80]!r}, only {listed}.")
    raise Ambiguous(
        f"The manifest has {len(chosen)} workloads ({listed}); name the one to judge.",
        candidates=titles,
        field="workload",
    )


def read_manifests(source: Any) -> list[Manifest]:
    """Every workload, of which there is at least one. Other objects are passed over."""
    if isinstance(source, str | bytes):
        source = load_documents(source)
    else:
        check_extent(source)
    objects = list(_objects(source))
    found = [manifest for kind, raw in objects if (manifest := _manifest(kind, raw))]
    if not found:
        kinds = ", ".join(sorted({kind[:60] for kind, _ in objects if kind})[:10])
        raise Invalid(
            "The manifest has no Pod, nor anything with a pod template, such as a Deployment"
            + (f"; it has only {kinds}." if kinds else ".")
        )
    return found


def _objects(value: Any, implied: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, implied)
    elif isinstance(value, dict):
        kind = str(value.get("kind") or implied).strip()
        if kind.endswith("List"):  # The API's own lists leave out their items' kind.
            yield from _objects(value.get("items"), kind.removesuffix("List"))
        else:
            yield kind or ("Pod" if _dig(value, "spec", "containers") else ""), value


def _dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _manifest(kind: str, raw: dict[str, Any]) -> Manifest | None:
    path = _TEMPLATES.get(kind)
    if path is None:
        if not _dig(raw, "spec", "template", "spec", "containers"):
            return None
        path = ("spec", "template")  # a Rollout, a DeploymentConfig and their like
    name = _label(_dig(raw, "metadata", "name") or _dig(raw, "metadata", "generateName") or "pod")
    namespace = _label(_dig(raw, "metadata", "namespace") or "default")
    kind = _label(kind)
    for field, text in ("name", name), ("namespace", namespace):
        if "{{" in text:
            raise Invalid(f"{kind}: metadata.{field} {TEMPLATE_HINT}.")
    where = f"{kind} {name}: {''.join(f'.{key}' for key in path)}"
    template = _dig(raw, *path)
    spec = _dig(template, "spec")
    try:
        pod = new_pod({"labels": _dig(template, "metadata", "labels")}, spec, where)
    except Invalid as error:
        raise Invalid(error.detail.replace(": .", ": ", 1)) from None
    tolerated = _TOLERATED_BY_DAEMONS if kind == "DaemonSet" else _TOLERATED
    added = (Toleration(f"node.kubernetes.io/{key}", "Exists", "", on) for key, on in tolerated)
    # In a pod read back from a cluster, the node is the scheduler's choice, not its author's.
    node_name = "" if kind == "Pod" and _dig(raw, "status", "phase") else pod.spec.node_name
    pod = Pod(
        Metadata(name, namespace, labels=pod.metadata.labels),
        replace(pod.spec, tolerations=(*pod.spec.tolerations, *added), node_name=node_name),
    )
    return Manifest(kind, name, pod, _replicas(raw, path), _unmodelled(raw, spec))


def _label(value: Any) -> str:
    return "".join(filter(str.isprintable, str(value)[:253])).strip()


def _replicas(raw: dict[str, Any], path: tuple[str, ...]) -> int:
    owner = _dig(raw, *path[:-1])
    count = _dig(owner, "replicas") or _dig(owner, "parallelism")
    return count if type(count) is int and 0 < count < 1 << 31 else 1


def _unmodelled(raw: dict[str, Any], spec: dict[str, Any]) -> tuple[str, ...]:
    volumes = spec["volumes"] if isinstance(spec.get("volumes"), list) else []
    present = {
        "persistent volumes": _dig(raw, "spec", "volumeClaimTemplates")
        or any(_dig(v, "persistentVolumeClaim") or _dig(v, "ephemeral") for v in volumes),
        "the RuntimeClass's overhead and node selector": spec.get("runtimeClassName")
        and not spec.get("overhead"),
        "sysctls": _dig(spec, "securityContext", "sysctls"),
        "AppArmor profiles": _dig(spec, "securityContext", "appArmorProfile"),
        "a custom scheduler": spec.get("schedulerName") not in (None, "", "default-scheduler"),
    }
    return tuple(name for name, found in present.items() if found)
