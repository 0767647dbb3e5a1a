"""Teams that own the demo's namespaces: one has a queue, one a reservation, one too much."""

import math
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from controlplane.demo.dra import GPUS
from controlplane.demo.gpu_fleet import GPU, RDMA
from controlplane.demo.site import Scene
from devices.access import SYSTEM
from devices.errors import Refusal
from devices.inventory.slots import PINNED_CPUS
from devices.models import Mode, Team, UsageSample
from devices.teams.services import edits as teams
from devices.teams.services import reservations
from devices.teams.services.edits import Draft

PAST = timedelta(days=7)
PAST_STEP = timedelta(minutes=30)


class GpuTeams(Scene):
    def declare(self) -> None:
        here = self.site.cluster.name
        research = {GPU: 32, GPUS: 6, RDMA: 16, PINNED_CPUS: 128}
        _add(Draft("ai-lab", limits={GPU: 64}))
        _add(Draft("research", "ai-lab", [(here, "research")], research))
        _add(Draft("vision", "ai-lab", [(here, "vision")], {GPU: 24, PINNED_CPUS: 64}))
        _add(Draft("speech", "ai-lab", [(here, "speech")], {GPU: 4}, Mode.WARN))
        _add(Draft("serving", None, [(here, "serving")], {f"{GPU}*": 16}))
        key = f"nightly-eval-{timezone.now():%Y-%m-%d}"
        with suppress(Refusal):  # Somebody has lowered its limit, or deleted it.
            reservations.reserve(SYSTEM, "vision", key, {GPU: 2}, ttl_seconds=12 * 3600)


class EdgeTeams(Scene):
    def declare(self) -> None:
        namespaces = [(self.site.cluster.name, name) for name in ("logistics", "robots")]
        _add(Draft("warehouse", None, namespaces, {"akri.sh/*": 12}))


def _add(draft: Draft) -> None:
    with suppress(Refusal):  # It is there from an earlier start, perhaps edited.
        _invent_past(teams.create(SYSTEM, draft))


def _invent_past(team: Team) -> None:
    """A week in which usage follows the working day, so that the charts have something to show."""
    now, samples = timezone.now(), []
    for resource, limit in team.limits.items():
        for step in range(1, PAST // PAST_STEP):
            day = math.sin(step / 48 * math.tau + team.pk) + math.sin(step / 7 + limit) / 3
            held = round(limit * (0.55 + day / 4))
            used = min(held + (limit // 8 if day > 0.7 else 0), limit)
            at = now - step * PAST_STEP
            samples.append(UsageSample(team=team, resource=resource, at=at, used=used, held=held))
    UsageSample.objects.bulk_create(samples)
