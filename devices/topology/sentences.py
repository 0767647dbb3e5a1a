"""Why a pod is refused, in one sentence without its full stop."""

from collections.abc import Mapping, Sequence

from devices.inventory.akri import RESOURCE_PREFIX
from devices.inventory.quantity import is_memory
from devices.inventory.rejections import SMT_ERROR
from devices.text.wording import listing, numa_count, numa_names, portion, size
from devices.topology.demand import Ask
from devices.topology.manager import Failure, Kubelet
from devices.topology.verdict import Need


def refusal(kubelet: Kubelet, ask: Ask, failure: Failure, needs: Sequence[Need]) -> str:
    short = [need for need in needs if need.blocking]
    who = ask.container or "the pod"
    wanted = listing([portion(need.resource, need.amount) for need in short])
    if failure.reason == SMT_ERROR and kubelet.cpu:
        threads, usable = kubelet.layout.threads, kubelet.cpu.usable()
        problem = f"only {usable} are free on cores without a reserved CPU"
        if ask.cpus % threads:
            problem = f"a core has {threads}"
        return f"{who} needs {wanted}, but full-pcpus-only gives whole cores, and {problem}"
    widths = {need.width for need in short}
    if failure.hint is not None:
        where = ""
        if failure.hint.mask and is_memory(failure.resource):
            where = f" on or around NUMA {numa_names(kubelet.layout.ids_of(failure.hint.mask))}"
    elif kubelet.rules.single or len(widths) == 1:
        width = 1 if kubelet.rules.single else short[0].width or 1
        where = f" {'together ' if len(short) > 1 else ''}on {numa_count(width)}"
    else:
        each = [f"{portion(n.resource, n.amount)} on {numa_count(n.width or 1)}" for n in short]
        return (
            f"{who} needs {listing(each)}, but restricted admits it only if all take the same "
            f"NUMA nodes; {_supplies(short)}"
        )
    remarks = [remark for need in short for remark in _remarks(kubelet, need)]
    return "; ".join([f"{who} needs {wanted}{where}", _supplies(short), *dict.fromkeys(remarks)])


def short_total(
    resource: str,
    requests: Mapping[str, int],
    used: Mapping[str, int],
    allocatable: Mapping[str, int],
) -> str:
    scale = 1000 if resource == "cpu" else 1
    wanted, taken, total = (of.get(resource, 0) / scale for of in (requests, used, allocatable))
    if resource == "pods":
        return f"the node already runs its limit of {total:g} pods"
    left = f"{size(resource, max(0, total - taken))} left of {size(resource, total)}"
    return f"the pod requests {portion(resource, wanted)}; the node has {left if total else 'none'}"


def _supplies(needs: Sequence[Need]) -> str:
    places: dict[tuple[int, ...], dict[str, int]] = {}
    for need in needs:
        for row in need.supply:
            places.setdefault(row.numa_nodes, {})[need.resource] = row.free

    def amounts(free: dict[str, int]) -> str:
        if len(needs) == 1:
            return size(needs[0].resource, free[needs[0].resource])
        return listing([portion(name, count) for name, count in free.items() if count]) or "none"

    # Devices without topology come last.
    parts = [
        f"{_place(at)} {amounts(places[at])}" for at in sorted(places, key=lambda p: (not p, p))
    ]
    return ", ".join([f"{parts[0]} free", *parts[1:]]) if parts else "the machine has none"


def _place(numa_nodes: tuple[int, ...]) -> str:
    if not numa_nodes:
        return "devices on no NUMA node number"
    return f"{numa_names(numa_nodes)} {'share' if len(numa_nodes) > 1 else 'has'}"


def _remarks(kubelet: Kubelet, need: Need) -> list[str]:
    """What the counts alone do not show."""
    layout, cpu, memory = kubelet.layout, kubelet.cpu, kubelet.memory
    remarks, tied = [], 0
    if stock := kubelet.stock(need.resource):
        reusable = stock.settled().spreads[0].reusable
        for home, count in zip(stock.homes, reusable, strict=True):
            tied |= home if count else 0
        if not stock.healthy and not need.resource.startswith(RESOURCE_PREFIX):
            remarks.append(f"every {need.resource} is unhealthy, as when its plugin has stopped")
        elif unhealthy := sum(stock.totals) + stock.unlocated - stock.healthy:
            remarks.append(
                f"{unhealthy} {need.resource} {'is' if unhealthy == 1 else 'are'} unhealthy"
            )
    elif need.resource == "cpu" and cpu:
        tied = layout.nodes_of(cpu.reusable)
        pinnable = sorted(layout.count_by_node(layout.cpus & ~cpu.reserved), reverse=True)
        if need.width and sum(pinnable[: need.width]) < need.amount <= layout.cpus.bit_count():
            remarks.append(
                "the kubelet counts reserved CPUs when it decides how many nodes to allow"
            )
    elif memory:
        busy = sorted({memory.groups[at] for at, used in enumerate(memory.block_counts) if used})
        remarks += [
            f"memory on {numa_names(layout.ids_of(group))} is in use as one group"
            for group in busy
            if group.bit_count() > 1
        ]
        alone = layout.ids_of(sum(group for group in busy if group.bit_count() == 1))
        if alone and need.amount > max((row.free for row in need.supply), default=0):
            remarks.append(f"memory pinned to {numa_names(alone)} alone cannot be pooled with more")
    if tied and need.container:
        remarks.append(f"an init container ties it to {numa_names(layout.ids_of(tied))}")
    return remarks
