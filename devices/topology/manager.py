"""The Topology Manager: container by container, gather hints, merge them and allocate."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

from msgspec.structs import replace

from devices.inventory.base import Value
from devices.inventory.rejections import TOPOLOGY_ERROR
from devices.topology.cpu_manager import CpuManager
from devices.topology.cpu_picking import EndlessLoop
from devices.topology.demand import Ask, Demand, Shortage
from devices.topology.device_manager import Stock
from devices.topology.hints import Distances, Hint, Hints, fallback_hint, preferred_hint
from devices.topology.layout import Layout
from devices.topology.memory_manager import MemoryManager
from devices.topology.rules import NONE, Rules

MAX_BRANCHES = 64
# Kubelet 1.34 took about ten seconds for 255³ combinations.
COMBINATIONS_PER_SECOND = 1_700_000


class Kubelet(Value, frozen=True):
    """All that the resource managers know. It names no pod or node, so equal machines are equal."""

    layout: Layout
    rules: Rules
    distances: Distances | None  # only where they rank hints
    cpu: CpuManager | None
    memory: MemoryManager | None
    stocks: tuple[Stock, ...]

    def stock(self, resource: str) -> Stock | None:
        return next((stock for stock in self.stocks if stock.resource == resource), None)

    def restocked(self, *changed: Stock) -> "Kubelet":
        by_name = {stock.resource: stock for stock in (*self.stocks, *changed)}
        return replace(self, stocks=tuple(by_name.values()))

    def managed(self, ask: Ask, pod_level: bool) -> Ask:
        """The part of an ask that one of this kubelet's managers serves."""
        pins = not (pod_level and self.rules.skips_pod_level_pinning)
        return replace(
            ask,
            cpus=ask.cpus if pins and self.cpu else 0,
            memory=ask.memory if pins and self.memory else (),
            devices=tuple(entry for entry in ask.devices if self.stock(entry[0])),
        )

    def preferred(self, lists: tuple[Hints, ...]) -> Hint | None:
        masks, single = self.layout.masks, self.rules.single
        return preferred_hint(masks, lists, single=single, distances=self.distances)

    def fallback(self, lists: tuple[Hints, ...]) -> Hint:
        masks, single = self.layout.masks, self.rules.single
        return fallback_hint(masks, lists, single=single, distances=self.distances)


class Placement(Value, frozen=True):
    ask: Ask
    hint: Hint
    cpus: int = 0
    memory: int = 0  # a mask


class Failure(Value, frozen=True):
    reason: str
    message: str  # the kubelet's words
    resource: str = ""  # empty where no one resource is to blame
    ask: Ask | None = None
    hint: Hint | None = None  # None if the merge itself failed
    lists: tuple[Hints, ...] = ()
    why: str = ""  # in our words, if no shortage is the cause

    @property
    def hangs(self) -> bool:
        """A kubelet that never answers gives no reason."""
        return not self.reason


class Course(Value, frozen=True):
    """One way that an admission may go. After a failure, `kubelet` is as it stood just before."""

    kubelet: Kubelet
    placements: tuple[Placement, ...] = ()
    hint: Hint = Hint()
    failure: Failure | None = None
    combinations: int = 0  # how many the real kubelet walks through


class Courses(Value, frozen=True):
    followed: tuple[Course, ...]
    complete: bool


@lru_cache(maxsize=2048)
def courses(kubelet: Kubelet, demand: Demand) -> Courses:
    """Every way that the resource managers may treat a pod."""
    rules, followed, complete = kubelet.rules, [Course(kubelet)], True
    for index, container in enumerate(demand.containers):
        ask = kubelet.managed(container, demand.pod_level)
        if rules.policy != NONE and not (rules.pod_scope and index):
            aligning = kubelet.managed(demand.whole, demand.pod_level) if rules.pod_scope else ask
            branches = (after for course in followed for after in _align(course, aligning))
            followed = list(islice(branches, MAX_BRANCHES + 1))
            complete &= len(followed) <= MAX_BRANCHES
        followed = [course if course.failure else _allocate(course, ask) for course in followed]
    complete &= not any(stock.truncated for course in followed for stock in course.kubelet.stocks)
    return Courses(tuple(c if c.failure else _finish(c) for c in followed), complete)


def _align(course: Course, ask: Ask) -> Iterator[Course]:
    if course.failure:
        yield course
        return
    kubelet, rules = course.kubelet, course.kubelet.rules
    fixed = [kubelet.cpu.hints(ask.cpus)] if kubelet.cpu and ask.cpus else []
    fixed += kubelet.memory.hints(ask.memory) if kubelet.memory and ask.memory else []
    alternatives = [
        stock.alternatives(kubelet.layout.masks, count, rules.hints_only_device_hosts)
        for resource, count in ask.devices
        if (stock := kubelet.stock(resource))
    ]
    for chosen in product(*alternatives):
        lists = (*(hints for hints, _ in chosen if hints), *fixed)
        walked = 0 if rules.single else math.prod(h.offered.bit_count() or 1 for h in lists)
        branch = replace(
            course,
            kubelet=kubelet.restocked(*(stock for _, stock in chosen)),
            combinations=course.combinations + walked,
        )
        if hint := kubelet.preferred(lists):
            yield replace(branch, hint=hint)
        elif rules.strict:  # The losing hint is costly, and only an explanation needs it.
            message = "Resources cannot be allocated with Topology locality"
            yield replace(branch, failure=Failure(TOPOLOGY_ERROR, message, ask=ask, lists=lists))
        else:
            yield replace(branch, hint=kubelet.fallback(lists))


def _allocate(course: Course, ask: Ask) -> Course:
    kubelet, hint = course.kubelet, course.hint
    cpu, memory, cpus, memory_mask = kubelet.cpu, kubelet.memory, 0, 0
    try:
        stocks = [
            stock.allocate(count, hint.mask, ask.exits)
            for resource, count in ask.devices
            if (stock := kubelet.stock(resource))
        ]
        if cpu and ask.cpus:
            cpu, cpus = cpu.allocate(ask, hint.mask, kubelet.rules)
        if memory and ask.memory:
            memory, memory_mask = memory.allocate(ask, hint, kubelet.rules.checks_memory_groups)
    except Shortage as error:
        failure = Failure(error.reason, error.message, error.resource, ask, hint, why=error.why)
        return replace(course, failure=failure)
    except EndlessLoop:
        why = (
            f"{ask.container} would hang the kubelet, which never finishes sharing {ask.cpus} "
            "CPUs among NUMA nodes that have half-free cores"
        )
        return replace(course, failure=Failure("", "", "cpu", ask, hint, why=why))
    return replace(
        course,
        kubelet=replace(kubelet.restocked(*stocks), cpu=cpu, memory=memory),
        placements=(*course.placements, Placement(ask, hint, cpus, memory_mask)),
    )


def _finish(course: Course) -> Course:
    kubelet = course.kubelet
    finished = replace(
        kubelet,
        cpu=kubelet.cpu and kubelet.cpu.finish_pod(),
        memory=kubelet.memory and kubelet.memory.finish_pod(),
        stocks=tuple(stock.finish_pod() for stock in kubelet.stocks),
    )
    return replace(course, kubelet=finished)


@lru_cache(maxsize=2048)
def differs_on_openshift(kubelet: Kubelet, demand: Demand) -> bool:
    """Whether a build that reports the same version would refuse or place the pod otherwise."""

    def ends(of: Kubelet) -> set[object]:
        followed = courses(of, demand).followed
        return {each.failure.reason if each.failure else each.placements for each in followed}

    rules = kubelet.rules.on_openshift()
    return rules is not None and ends(kubelet) != ends(replace(kubelet, rules=rules))
