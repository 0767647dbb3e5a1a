"""Which nodes can be drained at once, within their pods' disruption budgets."""

from collections import Counter
from collections.abc import Mapping, Sequence

from devices.inventory.objects import Pod
from devices.simulations.rules.budgets import Budgets
from devices.simulations.rules.results import Affected, Wave
from devices.text.wording import several


def plan(
    cluster: str, leaving: Mapping[str, Sequence[Pod]], budgets: Budgets, teams: Mapping[str, str]
) -> list[Wave]:
    """Each node joins the first wave that can take it. Those that exceed a budget alone go last."""
    groups: list[list[str]] = []
    slow = [node for node, pods in leaving.items() if not budgets.allow(pods)]
    for node in (node for node in leaving if node not in slow):
        roomy = (g for g in groups if budgets.allow(pod for n in (*g, node) for pod in leaving[n]))
        if group := next(roomy, None):
            group.append(node)
        else:
            groups.append([node])

    def wave(nodes: Sequence[str], note: str = "") -> Wave:
        hit = Counter(
            (pod.metadata.namespace, "/".join(pod.owner)) for n in nodes for pod in leaving[n]
        )
        affected = (
            Affected(cluster, namespace, workload, teams.get(namespace, ""), pods)
            for (namespace, workload), pods in sorted(hit.items())
        )
        return Wave(tuple(nodes), tuple(affected), note)

    return [*map(wave, groups), *(wave([node], _note(leaving[node], budgets)) for node in slow)]


def _note(pods: Sequence[Pod], budgets: Budgets) -> str:
    if blocked := sum(not budgets.allow([pod]) for pod in pods):
        return f"A disruption budget keeps {several(blocked, 'pod')} here, so this drain will wait."
    return "This node alone exceeds a disruption budget, so its pods leave a few at a time."
