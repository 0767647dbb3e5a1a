"""Counting charges, in the terms that the `quotas` app asks for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from devices.inventory.dra import QUOTA_SUFFIX
from devices.inventory.slots import PINNED_CPUS
from devices.models import Charge, DeviceConfiguration, DeviceInstance, NamespaceOwner
from quotas.family import Amounts, Usage, matches
from quotas.prepared import prepared

AKRI = "akri.sh/"
_INSTANCE = re.compile(r"(.+)-[0-9a-f]{6}")


def counted(now: datetime | None = None) -> QuerySet[Charge]:
    """The charges that count. A reservation's lapse on the second, not at the next sweep."""
    return Charge.objects.filter(
        Q(expires_at=None) | Q(expires_at__gt=now or timezone.now()), closed_at=None
    )


@prepared
def _sums(team_ids: list[int], now: datetime) -> QuerySet[Charge, Any]:
    own = counted(now).filter(team__in=team_ids)
    return own.values_list("team", "resource").annotate(Sum("amount"))


def owner_of(cluster_id: int, namespace: str) -> NamespaceOwner | None:
    owners = NamespaceOwner.objects.select_related("team")
    return owners.filter(cluster=cluster_id, name=namespace).first()


class Meter:
    """Counts usage for one decision. Akri's devices and DRA's classes each have two names."""

    def __init__(self) -> None:
        self._pools: dict[str, str] = {}

    def count(self, team_ids: list[int]) -> Usage:
        usage: defaultdict[int, dict[str, int]] = defaultdict(dict)
        for team_id, resource, amount in _sums(team_ids, timezone.now()):
            usage[team_id][resource] = int(amount)
        self.learn(resource for amounts in usage.values() for resource in amounts)
        return dict(usage)

    def covers(self, pattern: str, resource: str) -> bool:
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
