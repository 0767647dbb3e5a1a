"""A GPU from fault to return, with a real kubelet, scheduler, Prometheus and Alertmanager."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support import fleet
from tests.support.alertmanager import Alertmanager
from tests.support.browser import screenshot
from tests.support.fleet import GPU, fresh
from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig, manifests
from tests.support.polling import eventually
from tests.support.prometheus import run_prometheus, series
from tests.support.slotboard import Agent, Server

pytestmark = pytest.mark.slow(lane="second")

OLD, NEW, NODE = "GPU-5e1f0c2a", "GPU-9b77d410", "/api/v1/nodes/gpu-a"


def exported():
    gpu = {"gpu": "3", "UUID": OLD, "pci_bus_id": "00000000:AB:00.0", "device": "nvidia3"}
    gpu |= {"Hostname": "gpu-a", "DCGM_FI_DRIVER_VERSION": "570.133.20"}
    error = gpu | {"err_code": "79", "err_msg": "GPU has fallen off the bus"}
    return [
        *series("DCGM_FI_DEV_GPU_UTIL", gpu, lambda ago: 90, hours=1),
        *series("DCGM_FI_DEV_XID_ERRORS", error, lambda ago: None if ago else 79, hours=1),
        *series("DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", gpu, lambda ago: 2, hours=1),
        *series("DCGM_FI_DEV_ROW_REMAP_FAILURE", gpu, lambda ago: 0, hours=1),
    ]


def start(lab, name):
    manifest = fresh(fleet.pod(name, namespace="ml", gpus=1))
    manifest["spec"]["containers"][0]["image"] = "app"
    return lab.create(manifest)


def test_a_held_gpu_fails_is_taken_out_and_returns_under_a_new_id(page, tmp_path):
    described = machine("gpu-2numa", devices={GPU: [{"id": OLD, "numa_nodes": [1]}]})
    with ExitStack() as stack:
        lab = stack.enter_context(Lab(described, scheduler=True))
        receiver = stack.enter_context(Alertmanager(tmp_path))
        stack.enter_context(Agent(lab.node("gpu-a"), agent_kubeconfig(lab, "gpu-a")))
        lab.apply(manifests("access", "--allow-writes"))
        account = lab.kubeconfig_for("slotboard", "slotboard-access")
        env = {"SLOTBOARD_ALERTMANAGER_URL": receiver.url_with_password}
        server = stack.enter_context(Server("--allow-writes", kubeconfig=account, env=env))
        [cluster] = (each["name"] for each in server.wait_synced())
        places = [{"cluster": cluster, "name": lab.namespace("ml")}]
        server.api.post("teams/", json={"name": "research", "namespaces": places, "mode": "off"})
        train = lab.wait_for_phase(start(lab, "train"))
        with lab.edit("gpu-a") as devices:
            devices[GPU].append({"id": "GPU-0c41aa37", "numa_nodes": [0]})
        eventually(lambda: [s["state"] for s in server.results("slots/")] == ["free", "held"])
        prometheus = stack.enter_context(run_prometheus(tmp_path, exported()))
        assert server.api.put(f"prometheus/{cluster}/", json=prometheus).is_success

        with lab.edit("gpu-a") as devices:
            devices[GPU][0]["healthy"] = False
        [alert] = eventually(lambda: receiver.alerts(node="gpu-a", team="research"))
        eventually(lambda: "XID 79" in server.results("findings/")[0]["message"])
        [found] = server.results("findings/", state="all")
        assert (found["kind"], alert["labels"]["kind"]) == ("unhealthy_device",) * 2
        assert found["message"].endswith("It hit pod ml/train of team research.")
        assert found["evidence"]["identity"]["pci_address"] == "0000:ab:00.0"
        assert [each["value"] for each in found["evidence"]["counters"]] == [2]

        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.sign_in_link)
        page.goto(alert["generatorURL"])
        expect(page.locator("#live-evidence")).to_contain_text("points to the hardware")
        screenshot(page, "health-finding")
        page.get_by_role("link", name="Set its service state").click()
        page.get_by_label("Ticket").fill("https://tickets.example.com/OPS-7")
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#service")).to_contain_text(
            "0 would find another node", timeout=30_000
        )
        screenshot(page, "health-out-of-service")
        page.get_by_role("button", name="Cordon gpu-a").click()
        expect(page.locator("#service")).to_contain_text("gpu-a is cordoned", timeout=30_000)
        assert lab.get(train)["status"]["phase"] == "Running", "nothing is evicted"
        waiting = start(lab, "next")
        eventually(lambda: "unschedulable" in str(lab.get(waiting)["status"].get("conditions")))

        lab.delete(train)
        with lab.edit("gpu-a") as devices:
            devices[GPU][0] = {"id": NEW, "numa_nodes": [1]}
        eventually(lambda: receiver.alerts() == [])
        page.get_by_role("link", name="another took its place").click(timeout=60_000)
        expect(page.locator("h1")).to_have_text(NEW)
        assert not lab.get(waiting)["spec"].get("nodeName")
        page.get_by_role("link", name="Service state").click()
        page.get_by_label("State").select_option("back")
        page.get_by_role("button", name="Save").click()
        lab.wait_for_phase(waiting)

        node = lab.get(NODE)
        assert "unschedulable" not in node["spec"] and "slotboard" not in str(
            node["metadata"]["annotations"]
        )
        told = page.locator("#story tr").evaluate_all("rows => rows.map(row => row.dataset.what)")
        assert told[-3:] == ["kept_off", "out_of_service", "fault"]
        assert sorted(told[:-3]) == ["back", "cleared", "left", "let_on", "replaced"]
        expect(page.locator("#story")).to_contain_text("XID 79")
        expect(page.locator("#timeline")).to_contain_text("ml/train")
        screenshot(page, "health-story")
        assert len(server.results("findings/", state="all")) == 1
        page.close()
        assert (server.stop(), server.log) == (0, "")
