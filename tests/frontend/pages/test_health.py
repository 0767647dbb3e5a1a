"""The demo's stories, as its pages tell them."""

from controlplane import demo
from devices.core import leases
from devices.health.services import checks
from devices.models import Finding, FormerDevice, Role, ServiceRecord
from devices.observe import Observer

from .reading import read, words


def test_the_demo_has_a_dead_gpu_a_replaced_one_and_a_silent_agent(admin, client_as, settings):
    settings.LEAK_GRACE = 0
    cluster = demo.register_demo()[0]
    demo.Play(cluster, Observer(leases.take(cluster.pk))).step()
    checks.check_due(cluster.pk)

    found = {f.kind: f for f in Finding.objects.filter(origin=checks.ORIGIN, closed_at=None)}
    nodes = {"unhealthy_device": "h100-4", "agent_silent": "a100-3", "failing_pods": "dev-1"}
    assert {kind: finding.node for kind, finding in found.items()} == nodes
    dead = words(read(admin, f"/findings/{found['unhealthy_device'].pk}/").main)
    assert "XID 79" in dead and "Job research/pretrain of team research" in dead
    assert "4 of 4" in words(read(admin, f"/findings/{found['failing_pods'].pk}/").main)

    for url in (
        "/findings/service/",
        "/devices/?service=away",
        "/devices/?service=away&view=table",
    ):
        assert "can still be allocated" in words(read(admin, url).main), url
    marked = read(admin, f"/devices/{found['failing_pods'].device_id}/").select_one("#service")
    assert "new pods can still be given it" in words(marked) and "kubectl cordon dev-1" in words(
        marked
    )

    old, back = FormerDevice.objects.get(), ServiceRecord.objects.get(state="back")
    speech = client_as(Role.VIEWER, cluster=cluster, namespace="speech")
    for device_id in (old.pk, back.device_id):
        page = read(admin, f"/devices/{device_id}/")
        story = [row["data-what"] for row in reversed(page.select("#story tr"))]
        assert story == [
            "fault",
            "out_of_service",
            "in_repair",
            "left",
            "replaced",
            "cleared",
            "back",
        ]
        assert "vision/segment" in words(page.select_one("#story"))
        assert page.select("#timeline .of-faults") and page.select("#timeline .of-service")
        assert "vision" not in str(read(speech, f"/devices/{device_id}/").main)
    read(speech, f"/devices/{old.pk}/service/", 403)
    for url in ("/search/", "/devices/"):
        assert read(admin, f"{url}?q={old.name}").select(f"#former-{old.pk}"), url

    friday = read(admin, "/findings/").find("a", string="since Friday")["href"]
    assert "XID 48" in words(
        read(admin, friday if friday[0] == "/" else f"/findings/{friday}").main
    )
