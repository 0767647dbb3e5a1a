"""Bindings made in a browser, placed by the real scheduler, and admitted by real kubelets.

No Akri agent runs: the test writes the Instances, and the lab's plugins offer their slots.
"""

import json
import re

import pytest
import yaml
from playwright.sync_api import expect

from tests.support import akri
from tests.support.bindings import (
    BACK,
    DOOR,
    LEFT,
    RIGHT,
    VIDEO,
    camera,
    video_path,
    webcam,
    workload,
)
from tests.support.browser import screenshot
from tests.support.fleet import configuration, instance
from tests.support.lab import Lab, machine
from tests.support.manifests import agent_kubeconfig, manifests
from tests.support.polling import eventually
from tests.support.slotboard import Agent, Server

pytestmark = pytest.mark.slow(lane="first")

NEW = "cam-def456"


def offering(*names, capacity=1):
    return {f"akri.sh/{n}": [{"id": f"{n}-{slot}"} for slot in range(capacity)] for n in names}


def fresh(manifest):
    return manifest | {"metadata": {"name": manifest["metadata"]["name"], "namespace": "default"}}


@pytest.fixture(scope="module")
def lab():
    door = offering(DOOR, capacity=2)
    machines = (
        machine("edge-1numa", name="rover", devices=offering(LEFT, RIGHT, BACK) | door),
        machine("edge-1numa", name="gateway", labels={"bus": "can"}, devices=door),
        machine("edge-1numa", name="spare", devices={}),
    )
    with Lab(*machines, scheduler=True, controller_manager=True) as lab:
        lab.apply(akri.crds())
        cameras = [camera(name, port) for port, name in enumerate((LEFT, RIGHT, BACK))]
        address = {"ONVIF_DEVICE_IP_ADDRESS": "192.0.2.7"}
        shared = instance(DOOR, ["rover", "gateway"], capacity=2, properties=address)
        for each in (configuration("cam"), configuration("ipcam"), *cameras, shared):
            lab.create(fresh(each))
        yield lab


@pytest.fixture(scope="module")
def server(lab):
    """With only the rights that `slotboard manifests access --allow-writes` grants."""
    rover, gateway = (agent_kubeconfig(lab, node.name) for node in lab.nodes[:2])
    access = manifests("access", "--allow-writes")
    lab.apply(access)
    account = next(each["metadata"] for each in access if each["kind"] == "ServiceAccount")
    kubeconfig = lab.kubeconfig_for(account["namespace"], account["name"])
    with (
        Server("--allow-writes", kubeconfig=kubeconfig) as server,
        Agent(lab.nodes[0], rover),
        Agent(lab.nodes[1], gateway),
    ):
        server.wait_synced()
        yield server


@pytest.fixture(scope="module")
def session(browser, server):
    with browser.new_context() as context:
        context.new_page().goto(server.sign_in_link)
        return context.storage_state()


@pytest.fixture
def page(new_page, session):
    page = new_page(storage_state=session)
    page.on("dialog", lambda question: question.accept())
    return page


def only_pod(lab, name):
    def running():
        pods = lab.get("/api/v1/namespaces/default/pods", labelSelector=f"app={name}")["items"]
        assert [pod["status"]["phase"] for pod in pods] == ["Running"]
        return pods[0]

    return eventually(running, timeout=120)


def roles_of(pod):
    env = {each["name"]: each["value"] for each in pod["spec"]["containers"][0]["env"]}
    return env.get("DEVICE_LEFT"), env.get("DEVICE_RIGHT")


def expect_holders(server, node, expected):
    """By the kubelet's word, exactly these of the node's devices are held, by these pods."""

    def agreed():
        slots = server.results("slots/", node=node)
        assert {s["device"]: h["pod"] for s in slots for h in s["holders"]} == expected
        return True

    eventually(agreed)


def open_form(page, server, name):
    page.goto(f"{server.url}/bindings/")
    page.get_by_role("link", name="New binding").click()
    page.get_by_role("link", name=name, exact=True).click()


def choose(page, role, words, device):
    group = page.get_by_role("group", name=f"Role {role}")
    group.wait_for()
    page.wait_for_load_state()  # Until its scripts have run, typing searches nothing.
    group.get_by_label("Find a device").fill(words)
    expect(group.get_by_role("radio", name=BACK)).to_have_count(0)
    group.get_by_role("radio", name=device).check()


def apply(page):
    page.get_by_role("button", name="Save and apply").click()
    expect(page.locator("#status")).to_contain_text("in effect", timeout=120_000)


def test_left_and_right_are_bound_swapped_replaced_and_unbound(lab, server, page):
    deployment = lab.create(workload())
    unbound = only_pod(lab, "drive")["metadata"]["name"]

    open_form(page, server, "drive")
    choose(page, "left", "/dev/video0", LEFT)
    choose(page, "right", "usb1/1-1", RIGHT)
    expect(page.locator("#nodes .badge")).to_have_text(["rover"])
    for shown in (unbound, f"akri.sh/{RIGHT}", "admitted", "rollout strategy"):
        expect(page.locator("#preview")).to_contain_text(shown)
    screenshot(page, "binding-form")
    apply(page)

    pod = only_pod(lab, "drive")
    assert (pod["spec"]["nodeName"], roles_of(pod)) == ("rover", (LEFT, RIGHT))
    expect_holders(server, "rover", dict.fromkeys((LEFT, RIGHT), pod["metadata"]["name"]))
    assert [slot["state"] for slot in server.results("slots/", device=BACK)] == ["free"]

    # The new pod needs the very slots that the old one holds, under the default strategy.
    page.get_by_role("link", name="Edit").click()
    choose(page, "left", RIGHT, RIGHT)
    choose(page, "right", LEFT, LEFT)
    apply(page)
    assert roles_of(only_pod(lab, "drive")) == (RIGHT, LEFT)

    lab.delete(fresh(camera(RIGHT, 1)))
    with lab.edit("rover") as devices:
        devices |= offering(NEW) | {f"akri.sh/{RIGHT}": []}
    expect(page.locator("#status")).to_contain_text("broken")
    lab.create(fresh(camera(NEW, 1)))
    expect(page.locator("#role-left")).to_contain_text(f"likely successor is {NEW}")
    assert any(NEW in each["next_step"] for each in server.results("findings/", kind="vanished"))
    screenshot(page, "binding-broken")
    page.get_by_role("link", name="Use it as left").click()
    apply(page)
    pod = only_pod(lab, "drive")
    assert roles_of(pod) == (NEW, LEFT)
    expect_holders(server, "rover", dict.fromkeys((NEW, LEFT), pod["metadata"]["name"]))

    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No bindings yet")).to_be_visible()
    assert lab.get(deployment)["spec"] == deployment["spec"]
    expect_holders(server, "rover", {})
    assert roles_of(only_pod(lab, "drive")) == (None, None)


def test_a_shared_camera_is_used_from_the_node_that_the_selector_allows(lab, server, page):
    manifest = workload(name="record")
    manifest["metadata"]["annotations"] = {"slotboard.dev/roles": "door"}
    lab.create(manifest)

    open_form(page, server, "record")
    choose(page, "door", "192.0.2.7", DOOR)
    expect(page.get_by_role("radio", name=DOOR)).to_have_accessible_name(re.compile("2 of 2 free"))
    expect(page.locator("#nodes .badge")).to_have_text(["gateway", "rover"])

    for selector, node in ("bus=can", "gateway"), ("!bus", "rover"):
        page.get_by_label("Node selector").fill(selector)
        expect(page.locator("#nodes .badge")).to_have_text([node])
        apply(page)
        pod = only_pod(lab, "record")
        assert pod["spec"]["nodeName"] == node
        expect_holders(server, "gateway", {DOOR: pod["metadata"]["name"]})
        page.get_by_role("link", name="Edit").click()

    (binding,) = server.results("bindings/", name="record")
    assert server.api.delete(f"bindings/{binding['id']}/").status_code == 202
    expect_holders(server, "gateway", {})


def discover(lab, plugged):
    """As Akri's udev handler reads the roles' rules. Returns the Instances, by node and role."""
    wanted = "/apis/akri.sh/v0/namespaces/default/configurations"
    found = {node: {} for node in plugged}
    for whole in lab.get(wanted)["items"]:
        if role := whole["spec"].get("brokerProperties", {}).get("BOUND_ROLE"):
            (rule,) = yaml.safe_load(whole["spec"]["discoveryHandler"]["discoveryDetails"])[
                "udevRules"
            ]
            (parent,) = re.fullmatch(r'KERNEL=="video\[0-9\]\*", KERNELS=="(.*)"', rule).groups()
            for node, paths in plugged.items():
                (path,) = (p for p in paths if any(re.fullmatch(parent, n) for n in p.split("/")))
                found[node][role] = lab.create(fresh(webcam(whole["metadata"]["name"], node, path)))
    for node, instances in found.items():
        with lab.edit(node) as devices:
            for each in instances.values():
                resource = f"akri.sh/{each['spec']['configurationName']}"
                devices[resource] = [{"id": each["spec"]["brokerProperties"]["UDEV_DEVNODE"]}]
    return found


def granted(lab, pod):
    """By the kubelet's checkpoint: the device of each resource."""
    home = lab.node(pod["spec"]["nodeName"]).kubelet_dir
    entries = json.loads(next(home.rglob("kubelet_internal_checkpoint")).read_text())["Data"]
    own = (e for e in entries["PodDeviceEntries"] if e["PodUID"] == pod["metadata"]["uid"])
    return {e["ResourceName"]: next(iter(e["DeviceIDs"].values()))[0] for e in own}


def test_one_pass_through_the_form_binds_three_robots(lab, server, page):
    orders = {
        "rover": ("3-1", "3-2", "3-3"),
        "gateway": ("3-2", "3-1"),
        "spare": ("3-3", "3-1", "3-2"),
    }
    plugged = {
        n: [video_path(port, v) for v, port in enumerate(ports)] for n, ports in orders.items()
    }
    lab.create(fresh(configuration("webcam", details=VIDEO)))
    for node, paths in plugged.items():
        lab.patch(f"/api/v1/nodes/{node}", {"metadata": {"labels": {"fleet": "pickers"}}})
        cameras = [lab.create(fresh(webcam("webcam", node, path))) for path in paths]
    lab.create(workload("DaemonSet", "pick"))
    eventually(lambda: len(server.results("devices/", configuration="webcam")) == 8)

    open_form(page, server, "pick")
    choose(page, "left", "spare 3-1:", cameras[1]["metadata"]["name"])
    choose(page, "right", "spare 3-2:", cameras[2]["metadata"]["name"])
    page.get_by_label("Node selector").fill("fleet=pickers")
    page.get_by_role("button", name="Use on every robot").click()
    expect(page.locator("#rule-left")).to_contain_text("USB port 3-1")
    expect(page.locator("[data-match=has]")).to_have_count(6)
    screenshot(page, "binding-fleet")
    page.get_by_role("button", name="Create and apply").click()
    page.wait_for_selector("#status")
    instances = discover(lab, plugged)

    expect(page.locator("#status")).to_contain_text("in effect", timeout=120_000)
    pods = lab.get("/api/v1/namespaces/default/pods", labelSelector="app=pick")["items"]
    assert {pod["spec"]["nodeName"]: granted(lab, pod) for pod in pods} == {
        node: {
            "akri.sh/pick-left": f"/dev/video{ports.index('3-1')}",
            "akri.sh/pick-right": f"/dev/video{ports.index('3-2')}",
        }
        for node, ports in orders.items()
    }

    lab.delete(instances["gateway"]["right"])
    flagged = page.locator("[data-key='lab/gateway'] [data-role=right]")
    expect(flagged).to_contain_text("missing")
    expect(page.locator("[data-match=has]")).to_have_count(5)
    screenshot(page, "binding-grid")
