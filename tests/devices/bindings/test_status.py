"""A binding's state follows its pods and devices, as the Observer reports them."""

import pytest

from devices.bindings.rules.intent import MARK
from devices.inventory.events import Kind
from devices.models import Binding, Finding
from tests.support.bindings import BACK, LEFT, RIGHT, body, camera, checked, pod_of, rechecked
from tests.support.fleet import GPU, node

NEW = "cam-def456"


def bind(api, *args, **fields):
    return api.post("bindings/", body(*args, **fields)).json()


def marked(**options):
    return pod_of(
        suffix="x2", annotations={MARK: Binding.objects.get().intent.mark.encode()}, **options
    )


def open_findings():
    return list(Finding.objects.filter(origin="bindings", closed_at=None))


def test_it_is_pending_until_only_bound_pods_run(robot, api):
    binding = bind(api)
    waiting = marked()
    why = {"type": "PodScheduled", "status": "False", "message": "Insufficient akri.sh/cam."}
    robot.put(waiting | {"status": {"phase": "Pending", "conditions": [why]}})
    assert "drive-x1 to be replaced" in checked(api, binding)["message"]
    robot.end(robot.pod)
    assert "Insufficient" in checked(api, binding)["message"]

    robot.run(waiting, "rover", devices={f"akri.sh/{n}": [f"{n}-0"] for n in (LEFT, RIGHT)})

    now = checked(api, binding)
    assert (now["state"], now["pods"][0]["holds"]) == ("in_effect", [LEFT, RIGHT])


def test_a_node_that_loses_its_label_drifts_from_the_selector(robot, api):
    binding = bind(api, {}, node_selector="site")
    robot.end(robot.pod)
    robot.run(marked(), "gate-a")
    assert checked(api, binding)["state"] == "in_effect"

    robot.put(node("gate-a"))

    assert rechecked(api, binding)["state"] == "drifted"


@pytest.mark.parametrize(("given", "state"), [("gpu-1", "in_effect"), ("gpu-3", "drifted")])
def test_the_kubelet_may_give_another_of_a_plugins_devices(robot, api, given, state):
    robot.add_node("gpu-a")
    binding = bind(api, {"main": {"device": "gpu-1"}})
    robot.end(robot.pod)

    robot.run(marked(gpus=1), "gpu-a", devices={GPU: [given]})

    assert checked(api, binding)["state"] == state


def test_a_vanished_device_breaks_it_and_its_replacement_is_offered(robot, api):
    binding = bind(api)
    checked(api, binding)
    robot.delete(robot.cameras[LEFT])
    broken = checked(api, binding)
    assert (broken["state"], broken["roles"]["left"]["device"]) == ("broken", LEFT)
    assert broken["roles"]["left"]["successor"] is None, f"{BACK} was there all along"

    robot.put(camera("cam-aaaaaa", 7), camera(NEW, 0), camera("cam-bbbbbb", 0, "gate-a"))

    successor = checked(api, binding)["roles"]["left"]["successor"]
    (finding,) = open_findings()
    assert (successor["device"], successor["reason"]) == (NEW, "it has the same port")
    assert (finding.kind, finding.subject, NEW in finding.next_step) == ("vanished", LEFT, True)

    url = f"bindings/{binding['id']}/"
    assert api.patch(url, {"node_selector": "model"}).json()["state"] == "broken"
    assert api.patch(url, {"roles": {"left": {"device": NEW}}}).json()["state"] == "pending"
    assert open_findings() == []


def test_no_successor_is_guessed_between_equally_likely_ones(robot, api):
    binding = bind(api)
    robot.delete(robot.cameras[LEFT])
    robot.put(camera("cam-aaaaaa", 7), camera("cam-bbbbbb", 8))

    assert checked(api, binding)["roles"]["left"]["successor"] is None


def test_a_device_that_returns_fixes_it(robot, api):
    binding = bind(api)
    robot.relist(Kind.INSTANCES, [])
    assert checked(api, binding)["state"] == "broken"

    robot.relist(Kind.INSTANCES, robot.cameras.values())

    assert (checked(api, binding)["state"], open_findings()) == ("pending", [])


def test_without_current_evidence_its_state_stands_and_is_dated(robot, api):
    binding = bind(api)
    robot.delete(robot.cameras[LEFT])
    robot.disconnect()

    now = rechecked(api, binding)

    assert (now["state"], now["stale"], open_findings()) == ("pending", True, [])
