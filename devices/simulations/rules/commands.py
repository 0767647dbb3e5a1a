"""Plans as shell scripts, for an operator to read and run. Slotboard runs none of them."""

from collections.abc import Sequence
from shlex import join, quote
from typing import NamedTuple

from devices.inventory.objects import Pod, Taint
from devices.manifests.workloads import NEW_REVISION
from devices.topology.demand import demand_of

TAINT = Taint("slotboard.dev/plan", "NoSchedule")

_EVICT = """\
# Evicts a pod within its disruption budget, and waits until it has gone.
evict() {
  printf '{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"%s"},
    "deleteOptions":{"preconditions":{"uid":"%s"}}}' "$2" "$3" |
    kubectl create --raw "/api/v1/namespaces/$1/pods/$2/eviction" -f - >/dev/null
  while :; do
    uid=$(kubectl get pod -n "$1" "$2" --ignore-not-found -o 'jsonpath={.metadata.uid}')
    [ "$uid" = "$3" ] || break; sleep 1
  done
}"""
# A pod's tolerations may grow while it waits, so no workload's template has to change.
_PIN = """\
# Lets one waiting pod past one node's taint, and waits until the kubelet has admitted it.
pin() {
  for _ in $(seq "${5:-120}"); do
    pod=$(kubectl get pods -n "$1" -l "$2" --field-selector "spec.nodeName=$3" -o name | head -n 1)
    [ -z "$pod" ] || break; sleep 1
  done
  if [ -z "$pod" ]; then echo "No pod of $2$3 waits in $1." >&2; [ -n "${5:-}" ]; return; fi
  kubectl patch -n "$1" "$pod" --type json \\
    -p '[{"op":"add","path":"/spec/tolerations/-","value":{"key":"KEY","value":"'"$4"'"}}]'
  kubectl wait -n "$1" "$pod" --for 'jsonpath={.status.startTime}' --timeout 10m
  refusal=$(kubectl get -n "$1" "$pod" -o 'jsonpath={.status.reason}')
  if [ -n "$refusal" ]; then echo "The kubelet refused $pod: $refusal." >&2; return 1; fi
}""".replace("KEY", TAINT.key)
_CORDON = """\
# Cordons those of the nodes that are open, and notes which, so that only they are opened again.
cordon() {
  states=$(kubectl get nodes "$@" --no-headers \\
    -o custom-columns=:.metadata.name,:.spec.unschedulable)
  cordoned=$(echo "$states" | awk '$2 != "true" { print $1 }')
  [ -z "$cordoned" ] || kubectl cordon $cordoned
}"""


class Start(NamedTuple):
    pod: Pod
    node: str
    by_name: bool  # a bare pod, which is found by its name and not by its labels
    roaming: bool = False  # it may have found another node that admits it


def for_drain(waves: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """All are cordoned first, so that no pod moves twice."""
    if not waves:
        return ()

    def drain(nodes: Sequence[str]) -> str:
        return join(["kubectl", "drain", *nodes, "--ignore-daemonsets"]) + ' "$@"'

    every = [node for wave in waves for node in wave]
    return (
        "set -e",
        "# Stops before any change if data or a bare pod would be lost. To accept that, run it",
        "# again with the flags that kubectl names: --delete-emptydir-data, or --force.",
        f"{drain(every)} --dry-run=client >/dev/null",
        join(["kubectl", "cordon", *every]),
        *map(drain, waves),
    )


def for_moves(
    evicted: Sequence[Pod],
    starts: Sequence[Start],
    cordoned: Sequence[str],
    apply_to: Sequence[str],
) -> tuple[str, ...]:
    """`apply_to` has the namespaces of a manifest that is yet to be applied.

    A replacement would take back the room that it left, and the scheduler would send a pod to any
    node with enough in total. So the plan's nodes are tainted, the others that could take a pod
    are cordoned, and each pod in turn is let onto its own node.
    """
    nodes = list(
        dict.fromkeys((*(pod.spec.node_name for pod in evicted), *(s.node for s in starts)))
    )
    scope = f"-n {quote(apply_to[0])} " if len(apply_to) == 1 else ""
    lines, apply = ["set -e"], f'kubectl apply {scope}-f "$manifest"'
    if apply_to:  # Nothing is evicted for a file that kubectl cannot apply.
        lines.append("manifest=${1:?Give the file that has the manifest.}")
        lines.append(f"{apply} --dry-run=client >/dev/null")
    lines += ["cordoned=", *_CORDON.splitlines()] if cordoned else []
    lines += [*_EVICT.splitlines(), *_PIN.splitlines(), "restore() {"]
    lines.append("  " + join(["kubectl", "taint", "node", *nodes, f"{TAINT.key}-"]) + " || true")
    lines += ['  [ -z "$cordoned" ] || kubectl uncordon $cordoned'] if cordoned else []
    lines += ["}", "trap restore EXIT", "trap 'exit 1' HUP INT TERM", ""]
    lines += [join(["cordon", *cordoned])] if cordoned else []
    for number, node in enumerate(nodes, start=1):
        lines.append(
            join(["kubectl", "taint", "node", node, f"{TAINT.key}={number}:{TAINT.effect}"])
        )
    for pod in evicted:
        lines.append(join(["evict", pod.metadata.namespace, pod.metadata.name, pod.metadata.uid]))
    lines += [apply] if apply_to else []
    lines += [_pin(start, nodes.index(start.node) + 1) for start in starts]
    return tuple(lines)


def are_told_apart(starts: Sequence[Start]) -> bool:
    """Whether the labels by which each pod is found select no pod of another kind."""
    kinds = {id(start.pod): start for start in starts}.values()
    for start in (each for each in kinds if not each.by_name):
        pod, own = start.pod, _labels(start.pod)
        others = (s.pod for s in kinds if s.pod.metadata.namespace == pod.metadata.namespace)
        unlike = (each for each in others if demand_of(each.spec) != demand_of(pod.spec))
        if not own or any(own.items() <= each.metadata.labels.items() for each in unlike):
            return False
    return True


def _labels(pod: Pod) -> dict[str, str]:
    return {
        key: value for key, value in pod.metadata.labels.items() if NEW_REVISION.get(key) != value
    }


def _pin(start: Start, taint: int) -> str:
    metadata = start.pod.metadata
    labels = "" if start.by_name else ",".join(map("=".join, _labels(start.pod).items()))
    name = f",metadata.name={metadata.name}" if start.by_name else ""
    patience = ["10"] if start.roaming else []
    return join(["pin", metadata.namespace, labels, name, str(taint), *patience])
