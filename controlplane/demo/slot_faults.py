"""Cameras in the yard, whose bookings have drifted from their pods in three ways."""

from datetime import timedelta

from django.utils import timezone

from controlplane.demo.cameras import Camera, configure, run_with
from controlplane.demo.site import Scene, Site
from devices.models import Gap, Holding

DETAILS = "scopes:\n  action: Include\n  items:\n  - onvif://www.onvif.org/location/yard\n"
SAME = ("cluster_id", "place", "slot_id", "slot", "device", "resource", "node")


class SlotFaults(Scene):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        one, two = gateways = [site.machines[f"gateway-{n}"] for n in (1, 2)]
        found_by = configure(site, "yard-cam", "onvif", DETAILS, capacity=3)
        self._gate, fence = (
            Camera(found_by, gateways, {"ONVIF_DEVICE_IP_ADDRESS": f"192.0.2.{host}"})
            for host in (21, 22)
        )
        # A leak: the second slot is booked, and its pod is long gone.
        run_with([self._gate], one, "security/read-plates")
        self._gate.book(self._gate.free_slots[0], two.name)

        # Double use: a booking was lost, so the other gateway was given the same slot.
        shared, *_, last = fence.free_slots
        run_with([fence], one, "security/watch-fence")
        fence.book(shared, None)
        run_with([fence], two, "logistics/count-trailers")
        # Blocked: Akri's controller blanked a slot when a node was briefly not ready.
        fence.book(last, "")

    def declare(self) -> None:
        """Give the gate's camera a past, so that its timeline has something to show."""
        slots = Holding.objects.filter(
            cluster=self.site.cluster, device=self._gate.instance.metadata.name
        )
        if slots.exclude(until=None).exists():
            return
        now, (used, leaked) = timezone.now(), slots.order_by("slot")
        for hours, length, pod in (
            (9, 2, "night-patrol"),
            (6, 1, "calibrate"),
            (4, 2, "count-trucks"),
        ):
            since = now - timedelta(hours=hours)
            Holding.objects.create(
                **slots.filter(pk=leaked.pk).values(*SAME).get(),
                namespace="logistics",
                pod=f"{pod}-{self.site.suffix()}",
                container=pod,
                since=since,
                until=since + timedelta(hours=length),
            )
        slots.filter(pk=used.pk).update(since=now - timedelta(hours=10))
        slots.filter(pk=leaked.pk).update(since=now - timedelta(hours=2))
        silent = now - timedelta(hours=7)
        Gap.objects.create(
            cluster=self.site.cluster,
            node=leaked.node,
            since=silent,
            until=silent + timedelta(minutes=40),
        )
