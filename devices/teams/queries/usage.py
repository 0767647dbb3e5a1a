"""Counting charges, in the terms that the `quotas` app asks for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from devices.inventory.dra import QUOTA_SUFFIX
from devices.inventory.slots import PINNED_CPUS
from devices.models import (
    Charge,
    ChargeState,
    DeviceClass,
    DeviceConfiguration,
    DeviceInstance,
    NamespaceOwner,
)
from devices.models.prepared import prepared
from quotas.family import Amounts, Usage, matches

AKRI = "akri.sh/"
IMPLICIT = "deviceclass.resource.kubernetes.io/"  # every class serves this, plus its own name
ALSO_AS = "="  # CLASS=RESOURCE is a claim's devices that its pod is charged for too, as RESOURCE
_INSTANCE = re.compile(r"(.+)-[0-9a-f]{6}")


def counted(now: datetime | None = None) -> QuerySet[Charge]:
    """The charges that count. A reservation's lapse on the second, not at the next sweep."""
    at = timezone.now() if now is None else now
    return Charge.objects.filter(Q(expires_at=None) | Q(expires_at__gt=at), closed_at=None)


@prepared
def _sums(team_ids: list[int], now: datetime) -> QuerySet[Charge, Any]:
    own = counted(now).filter(team__in=team_ids)
    return own.values_list("team", "resource").annotate(Sum("amount"))


def owner_of(cluster_id: int, namespace: str) -> NamespaceOwner | None:
    owners = NamespaceOwner.objects.select_related("team")
    return owners.filter(cluster=cluster_id, name=namespace).first()


def has_classes(resources: Iterable[str]) -> bool:
    return any("/" not in name and name != PINNED_CPUS for name in resources)


def charged_twice(
    team_ids: Iterable[int], new: Iterable[Charge] = ()
) -> Iterator[tuple[Charge, str, int]]:
    """Claims' charges, each with an extended resource and how much its pod pays for under that.

    Anybody can mark a claim as a pod's. That is believed only while the pod waits, and so holds
    nothing; after that the pod's status, which the scheduler writes, must name the claim.
    """
    paired = list(counted().filter(~Q(for_pod="", via_claim=""), team__in=team_ids))
    of_claims = {(each.key, each.resource): each for each in (*paired, *new) if each.for_pod}
    if not of_claims:
        return
    waiting = counted().filter(key__in={each.for_pod for each in of_claims.values()}, via_claim="")
    pods = [*(each for each in paired if each.via_claim), *waiting.exclude(state=ChargeState.HELD)]
    unspent = {(pod.key, pod.resource): pod for pod in pods}
    classes = DeviceClass.objects.filter(name__in={each.resource for each in of_claims.values()})
    serves: dict[tuple[int | None, str], str] = {
        (row.cluster_id, row.name): row.parsed.spec.extended_resource_name for row in classes
    }
    for charge in of_claims.values():
        rest = charge.amount
        for name in (
            serves.get((charge.cluster_id, charge.resource), ""),
            IMPLICIT + charge.resource,
        ):
            pod = unspent.get((charge.for_pod, name))
            if pod and pod.namespace == charge.namespace and pod.via_claim in ("", charge.name):
                twice = min(rest, pod.amount)
                rest, pod.amount = rest - twice, pod.amount - twice
                yield charge, name, twice


def told_apart(amounts: Amounts, device_class: str, extended: str, twice: int) -> dict[str, int]:
    """With some of a class's devices renamed, so that a limit on both names counts them once."""
    twice, name = min(twice, amounts.get(device_class, 0)), f"{device_class}{ALSO_AS}{extended}"
    moved = {device_class: amounts.get(device_class, 0) - twice, name: amounts.get(name, 0) + twice}
    return {**amounts, **moved}


class Meter:
    """Counts usage for one decision. Akri's devices and DRA's classes each have two names."""

    def __init__(self, without: Collection[int] = ()) -> None:
        """It leaves out what is charged in the clusters whose ids are in `without`."""
        self._pools: dict[str, str] = {}
        self._without = without

    def count(self, team_ids: list[int]) -> Usage:
        usage: defaultdict[int, dict[str, int]] = defaultdict(dict)
        for team_id, resource, amount in _sums(team_ids, timezone.now()):
            usage[team_id][resource] = int(amount)
        if self._without:
            left_out = counted().filter(team__in=team_ids, cluster__in=self._without)
            for team_id, resource, part in left_out.values_list("team", "resource").annotate(
                Sum("amount")
            ):
                usage[team_id][resource] = usage[team_id].get(resource, 0) - int(part)
        if any(map(has_classes, usage.values())):
            for charge, extended, twice in charged_twice(team_ids):
                if charge.cluster_id not in self._without:
                    usage[charge.team_id] = told_apart(
                        usage[charge.team_id], charge.resource, extended, twice
                    )
        self.learn(resource for amounts in usage.values() for resource in amounts)
        return dict(usage)

    def covers(self, pattern: str, resource: str) -> bool:
        if ALSO_AS in resource:
            device_class, _, extended = resource.partition(ALSO_AS)
            return self.covers(pattern, device_class) and not self.covers(pattern, extended)
        if pattern.endswith(QUOTA_SUFFIX) and "/" not in resource and resource != PINNED_CPUS:
            return matches(pattern, resource + QUOTA_SUFFIX)
        if matches(pattern, resource) or matches(pattern, resource.removesuffix(QUOTA_SUFFIX)):
            return True
        if not resource.startswith(AKRI):
            return False
        if (pool := self.pool(resource)) != resource:
            return matches(pattern, pool)
        # A request by the Configuration's name may be given any of its Instances.
        return matches(pattern, f"{resource}-000000") or self.pool(pattern) == resource

    def pool(self, resource: str) -> str:
        """For an Akri Instance's resource, its Configuration's; for a class, its plain name."""
        resource = resource.partition(ALSO_AS)[0]
        self.learn([resource])
        return self._pools.get(resource, resource.removesuffix(QUOTA_SUFFIX))

    def drawn(self, available: Amounts, wanted: Amounts) -> Counter[str]:
        """How much of a reservation's resources would go to meet a demand."""
        taken: Counter[str] = Counter()
        for resource, amount in sorted(wanted.items()):
            for name in (resource, self.pool(resource), resource + QUOTA_SUFFIX):
                part = min(amount, available.get(name, 0) - taken[name])
                taken[name] += part
                amount -= part
        return +taken

    def learn(self, resources: Iterable[str]) -> None:
        """Look up many names at once, where `pool` would take them one at a time."""
        new = {r for r in resources if r.startswith(AKRI) and r not in self._pools}
        if not (names := {resource.removeprefix(AKRI) for resource in new}):
            return
        configurations = DeviceConfiguration.objects.filter(name__in=names)
        instances = DeviceInstance.objects.filter(name__in=names).exclude(configuration="")
        known = dict(configurations.values_list("name", "name"))
        known.update(instances.values_list("name", "configuration"))
        for name in names:
            # A pod can ask for an Instance before it is discovered, and keep one that has gone.
            guess = match[1] if (match := _INSTANCE.fullmatch(name)) else name
            self._pools[AKRI + name] = AKRI + known.get(name, guess)
