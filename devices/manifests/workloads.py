"""From manifests as people have them to the pods that they would create."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from devices.errors import Ambiguous, Invalid
from devices.inventory import kueue, networks
from devices.inventory.base import Value
from devices.inventory.networks import Attachment
from devices.inventory.objects import Metadata, Pod, PodSpec, Toleration, Volume, VolumeClaimSource
from devices.manifests.kinds import Place, dig, mappings, places
from devices.manifests.pod_specs import new_pod
from devices.text.documents import TEMPLATE_HINT, check_extent, load_documents

MAX_TEMPLATES = 100  # in one manifest
NEW_REVISION = {"pod-template-hash": "new"}  # as a Deployment gives to each ReplicaSet's pods
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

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


class Manifest(Value, frozen=True):
    """One pod template of a workload."""

    kind: str
    name: str
    pod: Pod
    replicas: int = 1  # the pods that run at once
    unmodelled: tuple[str, ...] = ()  # what a kubelet could refuse, and a Pod does not keep
    further: dict[str, Any] = {}  # the fields of the pod's spec behind that, to edit and run again
    role: str = ""  # in a kind that has several templates
    within: str = ""  # the node label in one of whose values Kueue would keep its pods
    created: bool = False  # the API server has given it its defaults already
    queued: bool = False  # Kueue will give it a flavor's node selector and tolerations
    networks: tuple[Attachment, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def role_name(self) -> str:
        return self.role or self.name


def read_workload(source: Any, workload: str = "") -> list[Manifest]:
    """The pod templates of the one workload in a manifest. Raises Invalid or Ambiguous."""
    chosen = read_manifests(source, workload)
    titles = list(dict.fromkeys(manifest.title for manifest in chosen))
    if len(titles) > 1:
        raise Ambiguous(
            f"The manifest has {len(titles)} workloads ({_some(titles)}); name the one to judge.",
            candidates=titles,
            field="workload",
        )
    return chosen


def read_manifests(source: Any, workload: str = "") -> list[Manifest]:
    """Every pod template in YAML or JSON text, or in decoded JSON. Raises Invalid.

    `workload`, as `NAME` or `KIND/NAME`, keeps only that one's.
    """
    objects = [(kind, raw, _manifests(kind, raw)) for kind, raw in objects_in(source)]
    found = [manifest for *_, own in objects for manifest in own]
    others = [(kind, raw) for kind, raw, own in objects if not own]
    operated = [f"{_label(kind)}/{_name(raw)}" for kind, raw in others if _makes_pods(raw)]
    wanted = workload.strip().lower()
    chosen = [each for each in found if wanted in ("", each.name.lower(), each.title.lower())]
    named = [
        title
        for title in operated
        if wanted in ("", title.lower(), title.lower().partition("/")[2])
    ]
    if named and not chosen:
        raise Invalid(
            f"{named[0]} has no pod template: its operator builds the pods. "
            "Give one of those, as `kubectl get pod NAME -o yaml` prints it."
        )
    if not found:
        kinds = ", ".join(sorted({kind[:60] for kind, _ in others if kind})[:10])
        hint = "If an operator builds the pods, give one of those."
        raise Invalid(
            "The manifest has no Pod, nor anything with a pod template, such as a Deployment"
            + (f"; it has only {kinds}. {hint}" if kinds else ".")
        )
    if not chosen:
        titles = _some(list(dict.fromkeys(each.title for each in found)))
        raise Invalid(f"The manifest has no workload {workload[:80]!r}, only {titles}.")
    if len(chosen) > MAX_TEMPLATES:
        raise Invalid(f"The manifest has more than the limit of {MAX_TEMPLATES} pod templates.")
    if not any(each.replicas for each in chosen):  # Scaled to nothing: ask about one.
        chosen[0] = replace(chosen[0], replicas=1)
    passed_over = tuple(f"the pods of {title}" for title in named[:10])
    defined = [_network(raw) for kind, raw in others if kind == "NetworkAttachmentDefinition"]
    return [
        replace(
            each,
            unmodelled=(*each.unmodelled, *passed_over),
            networks=networks.resolved(each.networks, defined),
        )
        for each in chosen
    ]


def _network(raw: dict[str, Any]) -> networks.NetworkAttachmentDefinition:
    namespace = _label(dig(raw, "metadata", "namespace") or "")
    resource = _label(dig(raw, "metadata", "annotations", networks.RESOURCE_NAME) or "")
    metadata = Metadata(_name(raw), namespace, annotations={networks.RESOURCE_NAME: resource})
    return networks.NetworkAttachmentDefinition(metadata)


def queued_manifests(workload: kueue.Workload) -> list[Manifest]:
    """The pod sets of a stored Kueue Workload."""
    kind, name = workload.owner
    return [
        Manifest(
            kind,
            name,
            Pod(
                Metadata(name, workload.metadata.namespace, labels=each.template.metadata.labels),
                msgspec.convert(each.template.spec, PodSpec),
            ),
            each.count,
            role=each.name if workload.spec.pod_sets[1:] else "",
            within=each.topology_request.required,
            queued=True,
        )
        for each in workload.spec.pod_sets
    ]


def objects_in(source: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each with its kind, out of any documents and Lists. Raises Invalid."""
    if isinstance(source, str | bytes):
        source = load_documents(source)
    else:
        check_extent(source)
    return list(flattened(source))


def as_object(manifest: Manifest) -> dict[str, Any]:
    """What was kept of a pod template, as an object that can be edited and read again."""
    pod, daemon = manifest.pod, manifest.kind == "DaemonSet"
    own = (each for each in pod.spec.tolerations if each not in _added(manifest.kind))
    volumes = tuple(each for each in pod.spec.volumes if each.persistent)
    spec = msgspec.json.decode(
        msgspec.json.encode(replace(pod.spec, tolerations=tuple(own), volumes=volumes))
    )
    for key, value in manifest.further.items():
        spec[key] = [*spec.get(key, ()), *value] if key == "volumes" else value
    labels = {"labels": pod.metadata.labels} if pod.metadata.labels else {}
    if named := ",".join(f"{each.namespace}/{each.name}" for each in manifest.networks):
        labels["annotations"] = {networks.NETWORKS: named}
    name = f"{manifest.name}-{manifest.role}".lower() if manifest.role else manifest.name
    metadata = {"name": name, "namespace": pod.metadata.namespace}
    if manifest.kind == "Pod":
        return {"kind": "Pod", "metadata": metadata | labels, "spec": spec}
    kind = (
        manifest.kind
        if manifest.kind in ("Deployment", "StatefulSet", "DaemonSet")
        else "ReplicaSet"
    )
    count = {} if daemon else {"replicas": manifest.replicas}
    template = ({"metadata": labels} if labels else {}) | {"spec": spec}
    return {"kind": kind, "metadata": metadata, "spec": count | {"template": template}}


def _some(titles: list[str]) -> str:
    return ", ".join(titles[:10]) + (", ..." if len(titles) > 10 else "")


def flattened(value: Any, implied: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects in documents and Lists, each with its kind."""
    if isinstance(value, list):
        for item in value:
            yield from flattened(item, implied)
    elif isinstance(value, dict):
        kind = str(value.get("kind") or implied).strip()
        if kind.endswith("List"):  # The API's own lists leave out their items' kind.
            yield from flattened(value.get("items"), kind.removesuffix("List"))
        else:
            yield kind or ("Pod" if dig(value, "spec", "containers") else ""), value


def _makes_pods(raw: dict[str, Any]) -> bool:
    group = str(raw.get("apiVersion", "")).rpartition("/")[0]
    if "." not in group or group.endswith(".k8s.io"):
        return False
    return any(_SIGNS_OF_PODS & each.keys() for _, each in mappings(raw.get("spec")))


def _manifests(kind: str, raw: dict[str, Any]) -> list[Manifest]:
    try:
        found = places(kind, _name(raw), raw)[: MAX_TEMPLATES + 1]
    except Invalid as error:
        raise Invalid(f"{_label(kind)} {_name(raw)}: {error.detail}") from None
    return [_from_template(_label(kind), raw, place) for place in found]


def _from_template(kind: str, raw: dict[str, Any], place: Place) -> Manifest:
    name, path = _name(raw), place.path
    namespace = _label(dig(raw, "metadata", "namespace") or "default")
    for field, text in ("name", name), ("namespace", namespace):
        if "{{" in text:
            raise Invalid(f"{kind}: metadata.{field} {TEMPLATE_HINT}.")

    where = f"{kind} {name}: {''.join(f'.{key}' for key in path)}"
    template = dig(raw, *path)
    spec = dig(template, "spec")
    try:
        pod = new_pod({"labels": dig(template, "metadata", "labels")}, spec, where)
    except Invalid as error:
        raise Invalid(error.detail.replace(": .", ": ", 1)) from None

    read_back = kind == "Pod" and bool(dig(raw, "status", "phase"))
    claimed = (Volume(VolumeClaimSource()),) if dig(raw, "spec", "volumeClaimTemplates") else ()
    complete = replace(
        pod.spec,
        tolerations=(*pod.spec.tolerations, *_added(kind)),
        # In a pod read back from a cluster, the node is the scheduler's choice, not its author's.
        node_name="" if read_back else pod.spec.node_name,
        volumes=(*pod.spec.volumes, *claimed),
        # Volcano's Job names it once for all its pods.
        scheduler_name=_label(dig(raw, "spec", "schedulerName") or pod.spec.scheduler_name),
    )
    labels = pod.metadata.labels | place.labels | (NEW_REVISION if kind == "Deployment" else {})
    pod = Pod(Metadata(name, namespace, labels=labels), complete)
    unmodelled, further = _unmodelled(spec), dict[str, Any]()
    for fields in unmodelled.values():
        for key, value in fields.items():
            further[key] = further[key] | value if key in further else value
    within = dig(template, "metadata", "annotations", "kueue.x-k8s.io/podset-required-topology")
    role = _label(place.role)
    return Manifest(
        kind,
        name,
        pod,
        place.count,
        tuple(unmodelled),
        further,
        role,
        _label(within or ""),
        read_back,
        queued=not read_back and bool(dig(raw, "metadata", "labels", _QUEUE_LABEL)),
        networks=networks.attachments_in(
            dig(template, "metadata", "annotations", networks.NETWORKS), namespace
        ),
    )


def _added(kind: str) -> list[Toleration]:
    tolerated = _TOLERATED_BY_DAEMONS if kind == "DaemonSet" else _TOLERATED
    return [Toleration(f"node.kubernetes.io/{key}", "Exists", "", on) for key, on in tolerated]


def _name(raw: dict[str, Any]) -> str:
    return _label(dig(raw, "metadata", "name") or dig(raw, "metadata", "generateName") or "pod")


def _label(value: Any) -> str:
    return "".join(filter(str.isprintable, str(value)[:253])).strip()


def _unmodelled(spec: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each with the fields that say so, less their values where those could be secret."""

    def each_of(*path: str) -> list[Any]:
        return found if isinstance(found := dig(spec, *path), list) else []

    sysctls = {_label(dig(each, "name")) for each in each_of("securityContext", "sysctls")}
    unsafe = [{"name": name} for name in sorted(sysctls - _SAFE_SYSCTLS)]
    profile = dig(spec, "securityContext", "appArmorProfile", "type")
    drivers = filter(None, (dig(each, "csi", "driver") for each in each_of("volumes")))
    inline = [{"csi": {"driver": _label(driver)}} for driver in drivers]
    found: dict[str, dict[str, Any]] = {}
    if unsafe:
        found["unsafe sysctls"] = {"securityContext": {"sysctls": unsafe}}
    if profile not in (None, "Unconfined"):
        found["AppArmor profiles"] = {
            "securityContext": {"appArmorProfile": {"type": _label(profile)}}
        }
    if inline:
        found["which nodes run a volume's CSI driver"] = {"volumes": inline}
    return found
