"""A verdict with its explanation, as the command prints it and the API returns it."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from devices.text.wording import listing, numa_names, portion

NOT_NOW, NEVER = "not_now", "never"
HIDDEN = "a pod in another namespace"
_OPENINGS = {NOT_NOW: "Not now", NEVER: "Never on this machine, as it is set up"}


class _Shown(Struct, frozen=True):
    """Every field is written out, even at its default."""


class ContainerVerdict(_Shown, frozen=True):
    name: str
    affinity: tuple[int, ...] | None
    preferred: bool
    cpu_ids: tuple[int, ...] = ()


class NumaSupply(_Shown, frozen=True):
    numa_nodes: tuple[int, ...]  # several for a device on several; none without topology
    total: int
    free: int


class Need(_Shown, frozen=True):
    """One resource that was asked for. Amounts are exclusive CPUs, bytes or devices."""

    container: str  # empty for the whole pod
    resource: str
    amount: int
    width: int | None  # on how many NUMA nodes the kubelet wants it
    blocking: bool
    supply: tuple[NumaSupply, ...]


class PodName(_Shown, frozen=True):
    """Both are empty for a pod that the viewer may not see."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.name else HIDDEN


class Obstacle(_Shown, frozen=True):
    """A pod that holds some of what is short."""

    pod: PodName
    holds: dict[str, int | float]  # CPUs, bytes or devices
    numa_nodes: tuple[int, ...]

    @property
    def summary(self) -> str:
        held = listing([portion(resource, amount) for resource, amount in self.holds.items()])
        return f"{held} on NUMA {numa_names(self.numa_nodes)}" if self.numa_nodes else held


class Remedy(_Shown, frozen=True):
    """A change after which the engine found the pod admitted."""

    kind: str  # move, shrink, scope or policy
    summary: str
    pods: tuple[PodName, ...] = ()
    fewest: bool = False  # no smaller set of pods would do
    container: str = ""
    resource: str = ""
    value: str = ""  # the new quantity, scope or policy
    destinations: tuple[str, ...] = ()  # for each of `pods`, a node that would admit it


class Verdict(_Shown, frozen=True):
    verdict: str
    reason: str
    summary: str  # names no other pod
    containers: tuple[ContainerVerdict, ...] = ()
    message: str = ""  # as the kubelet would word it
    outlook: str = ""  # for a refusal, not_now or never
    advice: str = ""
    needs: tuple[Need, ...] = ()
    in_the_way: tuple[Obstacle, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    warnings: tuple[str, ...] = ()
    estimate: bool = False  # from counts by NUMA node, where there is no agent

    def masked(self, sees: Callable[[str], bool]) -> "Verdict":
        """Without the names of pods in the namespaces that `sees` denies."""

        def mask(pod: PodName) -> PodName:
            return pod if sees(pod.namespace) else PodName("", "")

        remedies = tuple(
            move(tuple(map(mask, each.pods)), each.fewest, each.destinations) if each.pods else each
            for each in self.remedies
        )
        obstacles = tuple(replace(each, pod=mask(each.pod)) for each in self.in_the_way)
        return replace(self, in_the_way=obstacles).advising(remedies)

    def offered(self) -> "Verdict":
        """Without a move whose pods have nowhere to go."""
        return self.advising(tuple(r for r in self.remedies if r.destinations or not r.pods))

    def doubting(self, unmodelled: Sequence[str]) -> "Verdict":
        """Unknown if any of these could still refuse the pod. A refusal stays one."""
        if not unmodelled or self.verdict in ("refused", "unknown"):
            return self
        return Verdict("unknown", "", not_modelled(unmodelled), warnings=self.warnings)

    def noting(self, unmodelled: Sequence[str]) -> "Verdict":
        """With the rules that only the scheduler applies, which a kubelet's verdict leaves out."""
        note = f"This is the kubelet's verdict. The scheduler also weighs {listing(unmodelled)}."
        return replace(self, warnings=(*self.warnings, note)) if unmodelled else self

    def advising(self, remedies: tuple[Remedy, ...]) -> "Verdict":
        if self.advice and not (remedies or self.remedies or self.in_the_way):
            return self  # Nothing that the advice names has changed.
        return replace(self, remedies=remedies, advice=self._advice(remedies))

    def _advice(self, remedies: Sequence[Remedy]) -> str:
        if self.verdict in ("admitted", "unknown"):
            return ""
        opening = _OPENINGS.get(self.outlook, "It may be refused")
        if remedies:
            return (
                f"{opening}. To have it admitted, {listing([r.summary for r in remedies], 'or')}."
            )
        if self.outlook == NOT_NOW and self.in_the_way:
            names = listing([obstacle.pod for obstacle in self.in_the_way], most=3)
            return f"{opening}: what it needs is held by {names}."
        return f"{opening}."


def cannot_judge(missing: str) -> str:
    return f"This cannot be judged: {missing}."


def not_modelled(unmodelled: Sequence[str]) -> str:
    return f"Slotboard does not model {listing(unmodelled, 'or')}, which could rule this node out."


def move(pods: tuple[PodName, ...], fewest: bool, destinations: tuple[str, ...] = ()) -> Remedy:
    routes = [f"{pod} to {node}" for pod, node in zip(pods, destinations, strict=False)]
    summary = f"move {listing(routes or pods, most=5)}"
    return Remedy("move", summary, pods, fewest, destinations=destinations)
