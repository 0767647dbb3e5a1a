"""From manifests as people have them to the pods that they would create."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from devices.errors import Ambiguous, Invalid
from devices.inventory.base import Value
from devices.inventory.objects import Metadata, Pod, Present, Toleration, Volume
from devices.inventory.quantity import is_extended
from devices.manifests.pod_specs import new_pod
from devices.text.documents import TEMPLATE_HINT, check_extent, load_documents

MAX_TEMPLATES = 100  # in one object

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


# Those that every kubelet allows.
_SAFE_SYSCTLS = {
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_syncookies",
}
# In a custom resource, these suggest that an operator makes pods of it.
_SIGNS_OF_PODS = {"image", "limits", "replicas", "requests", "template"}
_NAMESPACE_RULES = ("LimitRange", "ResourceQuota")


class Manifest(Value, frozen=True):
    kind: str
    name: str
    pod: Pod
    replicas: int = 1
    unmodelled: tuple[str, ...] = ()  # what a kubelet could refuse, and a Pod does not keep
    further: dict[str, Any] = {}  # the fields of the pod's spec behind that, to edit and run again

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
    """Every workload, of which there is at least one. Each notes the objects that were passed
    over, if they could add pods or change these."""
    if isinstance(source, str | bytes):
        source = load_documents(source)
    else:
        check_extent(source)
    objects = [(kind, raw, _manifest(kind, raw)) for kind, raw in _objects(source)]
    found = [manifest for *_, manifest in objects if manifest]
    others = [(kind, raw) for kind, raw, manifest in objects if not manifest]
    operated = [f"{_label(kind)}/{_name(raw)}" for kind, raw in others if _makes_pods(raw)]
    if operated and not found:
        raise Invalid(
            f"{operated[0]} has no pod template: its operator builds the pods. "
            "Give one of those, as `kubectl get pod NAME -o yaml` prints it."
        )
    if not found:
        kinds = ", ".join(sorted({kind[:60] for kind, _ in others if kind})[:10])
        raise Invalid(
            "The manifest has no Pod, nor anything with a pod template, such as a Deployment"
            + (f"; it has only {kinds}." if kinds else ".")
        )
    passed_over = (
        *(f"the pods of {title}" for title in operated[:10]),
        *(f"the manifest's {k}" for k in _NAMESPACE_RULES if any(k == kind for kind, _ in others)),
    )
    return [replace(each, unmodelled=(*each.unmodelled, *passed_over)) for each in found]


def as_object(manifest: Manifest) -> dict[str, Any]:
    """What was kept of a manifest, in a form that can be edited and read again."""
    own = (each for each in manifest.pod.spec.tolerations if each not in _added(manifest.kind))
    volumes = tuple(each for each in manifest.pod.spec.volumes if each.persistent)
    spec = replace(manifest.pod.spec, tolerations=tuple(own), volumes=volumes)
    labels = {"labels": manifest.pod.metadata.labels} if manifest.pod.metadata.labels else {}
    body: dict[str, Any] = {"metadata": labels} if labels else {}
    body["spec"] = msgspec.json.decode(msgspec.json.encode(spec))
    for key, value in manifest.further.items():
        body["spec"][key] = [*body["spec"].get(key, ()), *value] if key == "volumes" else value
    for key in reversed(_TEMPLATES.get(manifest.kind, ("spec", "template"))):
        body = {key: body}
    named = {"name": manifest.name, "namespace": manifest.pod.metadata.namespace}
    return {"kind": manifest.kind, "metadata": named | body.pop("metadata", {}), **body}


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


def _dig(value: Any, *path: str | int) -> Any:
    for key in path:
        if isinstance(value, list) and isinstance(key, int):
            value = value[key]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return value


def _mappings(value: Any, *path: str | int) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    """Every mapping in an object, with its path."""
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _mappings(child, *path, key)


def _makes_pods(raw: dict[str, Any]) -> bool:
    group = str(raw.get("apiVersion", "")).rpartition("/")[0]
    if "." not in group or group.endswith(".k8s.io"):
        return False
    return any(_SIGNS_OF_PODS & each.keys() for _, each in _mappings(raw.get("spec")))


def _manifest(kind: str, raw: dict[str, Any]) -> Manifest | None:
    """Of a kind that is not known and has several pod templates, the one that asks for most."""
    if kind in _TEMPLATES:
        return _from_template(kind, raw, _TEMPLATES[kind])
    inside = _mappings(raw.get("spec"), "spec")
    paths = [path for path, each in inside if _dig(each, "spec", "containers")]
    found = [_from_template(kind, raw, path) for path in paths[:MAX_TEMPLATES]]
    largest = max(found, key=_size, default=None)
    if largest is None or len(found) == 1:
        return largest
    others = f"the other pod templates of {largest.title}"
    return replace(largest, unmodelled=(*largest.unmodelled, others))


def _size(manifest: Manifest) -> tuple[int, int]:
    requests = manifest.pod.spec.requests()
    return sum(n for name, n in requests.items() if is_extended(name)), requests.get("cpu", 0)


def _from_template(kind: str, raw: dict[str, Any], path: tuple[str | int, ...]) -> Manifest:
    kind, name = _label(kind), _name(raw)
    namespace = _label(_dig(raw, "metadata", "namespace") or "default")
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

    read_back = kind == "Pod" and bool(_dig(raw, "status", "phase"))
    claimed = (Volume(Present()),) if _dig(raw, "spec", "volumeClaimTemplates") else ()
    complete = replace(
        pod.spec,
        tolerations=(*pod.spec.tolerations, *_added(kind)),
        # In a pod read back from a cluster, the node is the scheduler's choice, not its author's.
        node_name="" if read_back else pod.spec.node_name,
        volumes=(*pod.spec.volumes, *claimed),
    )
    pod = Pod(Metadata(name, namespace, labels=pod.metadata.labels), complete)
    unmodelled, further = _unmodelled(spec, read_back), dict[str, Any]()
    for fields in unmodelled.values():
        for key, value in fields.items():
            further[key] = further[key] | value if key in further else value
    replicas = _replicas(_dig(raw, *path[:-1]))
    return Manifest(kind, name, pod, replicas, tuple(unmodelled), further)


def _added(kind: str) -> list[Toleration]:
    tolerated = _TOLERATED_BY_DAEMONS if kind == "DaemonSet" else _TOLERATED
    return [Toleration(f"node.kubernetes.io/{key}", "Exists", "", on) for key, on in tolerated]


def _name(raw: dict[str, Any]) -> str:
    return _label(_dig(raw, "metadata", "name") or _dig(raw, "metadata", "generateName") or "pod")


def _label(value: Any) -> str:
    return "".join(filter(str.isprintable, str(value)[:253])).strip()


def _replicas(owner: Any) -> int:
    """The pods that run at once. A Job starts no more than it has completions left to make."""

    def count(field: str) -> int | None:
        value = _dig(owner, field)
        return value if type(value) is int and 0 < value < 1 << 31 else None

    at_once = count("replicas") or count("parallelism") or 1
    return min(at_once, count("completions") or at_once)


def _unmodelled(spec: dict[str, Any], read_back: bool) -> dict[str, dict[str, Any]]:
    """Each with the fields that say so, less their values where those could be secret."""

    def each_of(*path: str) -> list[Any]:
        return found if isinstance(found := _dig(spec, *path), list) else []

    sysctls = {_label(_dig(each, "name")) for each in each_of("securityContext", "sysctls")}
    unsafe = [{"name": name} for name in sorted(sysctls - _SAFE_SYSCTLS)]
    profile = _dig(spec, "securityContext", "appArmorProfile", "type")
    drivers = filter(None, (_dig(each, "csi", "driver") for each in each_of("volumes")))
    inline = [{"csi": {"driver": _label(driver)}} for driver in drivers]
    found: dict[str, dict[str, Any]] = {}
    # The API server adds both to a pod, so one that was read back has them.
    if (runtime := spec.get("runtimeClassName")) and not (spec.get("overhead") or read_back):
        found["the RuntimeClass's overhead and node selector"] = {
            "runtimeClassName": _label(runtime)
        }
    if unsafe:
        found["unsafe sysctls"] = {"securityContext": {"sysctls": unsafe}}
    if profile not in (None, "Unconfined"):
        found["AppArmor profiles"] = {
            "securityContext": {"appArmorProfile": {"type": _label(profile)}}
        }
    if inline:
        found["which nodes run a volume's CSI driver"] = {"volumes": inline}
    return found
