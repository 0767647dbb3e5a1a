"""Slotboard's main job, as a story that any way of running it must pass."""

import json

from playwright.sync_api import expect

from devices.inventory.quantity import parse_cpu_list
from tests.support.polling import eventually

GPU = "example.com/gpu"
LIMITS = {GPU: "1", "cpu": "4", "memory": "1Gi"}


def watch_a_pod_come_and_go(lab, server, page):
    """The lab's first node has an agent and four free GPUs, and the page is signed in."""
    node = lab.nodes[0]
    filters = {"node": node.name, "resource": GPU}

    def all_free(slots):
        return [slot["state"] for slot in slots] == ["free"] * 4

    def agree(watch, condition):
        watch.until(condition)
        eventually(lambda: watch.items == {s["id"]: s for s in server.results("slots/", **filters)})

    eventually(lambda: all_free(server.results("slots/", **filters)))
    page.goto(f"{server.url}/nodes/{server.results('clusters/')[0]['name']}/{node.name}/")
    expect(page.locator("#live-status")).to_have_attribute("data-state", "live")
    page.evaluate("window.notReloaded = true")

    with server.watch(f"watch/slots/?node={node.name}&resource={GPU}") as watch:
        agree(watch, all_free)
        container = {"name": "app", "image": "example.com/app", "resources": {"limits": LIMITS}}
        pod = lab.create(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": "trainer"},
                "spec": {"nodeName": node.name, "containers": [container]},
            }
        )
        lab.wait_for_phase(pod)
        gpu, cpus = _kubelets_choice(node, pod["metadata"]["uid"])
        assert len(cpus) == 4

        tile = page.locator(f'[data-slot="{gpu}"]').first
        expect(tile).to_have_attribute("data-state", "held")
        expect(tile).to_contain_text("trainer")
        pinned = page.locator('[data-cpu][data-pod$="trainer"]')
        expect(pinned).to_have_count(4)
        assert {int(cell.get_attribute("data-cpu")) for cell in pinned.all()} == set(cpus)
        agree(watch, lambda slots: any(slot["state"] == "held" for slot in slots))
        (held,) = (slot for slot in watch.items.values() if slot["holders"])
        holder = {"node": node.name, "namespace": "default", "pod": "trainer", "container": "app"}
        assert held["name"] == gpu
        assert holder.items() <= held["holders"][0].items()

        lab.delete(pod, grace=None)

        expect(tile).to_have_attribute("data-state", "free")
        expect(pinned).to_have_count(0)
        agree(watch, all_free)
    assert page.evaluate("window.notReloaded")

    eventually(lambda: not lab.exists(pod) and not server.results("pods/", q="trainer"))
    assert len(server.results("holdings/", pod="trainer", resource=GPU)) == 1
    (claim,) = server.results("claims/", pod="trainer")
    assert "The pod was deleted." in server.api.get(f"claims/{claim['id']}/").text


def _kubelets_choice(node, uid):
    """Read from its own files, not through anything of Slotboard's."""
    files = ("cpu_manager_state", "device-plugins/kubelet_internal_checkpoint")
    cpus, devices = (json.loads((node.kubelet_dir / name).read_text()) for name in files)
    (entry,) = (each for each in devices["Data"]["PodDeviceEntries"] if each["PodUID"] == uid)
    ((gpu,),) = entry["DeviceIDs"].values()
    return gpu, parse_cpu_list(cpus["entries"][uid]["app"])
