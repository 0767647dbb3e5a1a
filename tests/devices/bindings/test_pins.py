"""Choosing a DRA device for a role. tests/e2e/test_dra.py shows that the scheduler obeys."""

import pytest
import yaml

from devices.models import Cluster
from tests.support import dra
from tests.support.bindings import body, pod_of, rechecked, workload
from tests.support.dra import DRIVER, device, resource_slice
from tests.support.teams import add_team

ROLE = {"left": {"device": "b"}}


@pytest.fixture
def offer(fleet):
    fleet.add_node("n1")
    fleet.run(pod_of(), "n1")
    fleet.put(dra.device_class())

    def put(a, b, generation=1):
        fleet.put(resource_slice("n1", [device("a", a), device("b", b)], generation=generation))

    return put


def expression(api, binding):
    exported = api.get(f"bindings/{binding['id']}/patch/").content
    patch, template = yaml.safe_load_all(exported)
    (entry,) = patch["spec"]["template"]["spec"]["resourceClaims"]
    assert entry["resourceClaimTemplateName"] == template["metadata"]["name"]
    (request,) = template["spec"]["spec"]["devices"]["requests"]
    return request["exactly"]["selectors"][0]["cel"]["expression"]


@pytest.mark.parametrize(
    ("a", "b", "ending"),
    [
        ({"index": 0, "uuid": "x"}, {"index": 1, "uuid": 'y"'}, '["uuid"] == "y\\""'),
        ({"parentUUID": "p", "index": 1}, {"parentUUID": "p", "index": 0}, '["index"] == 0'),
        ({"mac": "a", "pciAddress": "1"}, {"mac": "b", "pciAddress": "2"}, '["pciAddress"] == "2"'),
        ({}, {"x.io/slot": "7"}, '["x.io"]["slot"] == "7"'),
    ],
)
def test_the_most_lasting_unique_attribute_is_pinned(offer, api, a, b, ending):
    offer(a, b)
    assert expression(api, api.post("bindings/", body(ROLE)).json()).endswith(ending)


def test_a_device_that_cannot_be_singled_out_is_refused(offer, api, fleet):
    offer({"model": "x", "state": "up"}, {"model": "x", "state": "down"})
    assert "no attribute tells it" in api.post("bindings/", body(ROLE)).json()["detail"]
    offer({"uuid": "x"}, {"uuid": "y"}, generation=2)
    fleet.put(dra.device_class(expression="device.driver == 'other'"))
    assert "no DeviceClass" in api.post("bindings/", body(ROLE)).json()["detail"]


def test_a_replaced_gpu_breaks_the_binding_until_it_is_saved_again(offer, api):
    offer({"uuid": "x"}, {"uuid": "y"})
    binding = api.post("bindings/", body(ROLE)).json()
    offer({"uuid": "x"}, {"uuid": "z"}, generation=2)
    assert rechecked(api, binding)["state"] == "broken"

    assert api.put(f"bindings/{binding['id']}/", body(ROLE)).status_code == 200
    assert expression(api, binding).endswith('"z"')
    assert rechecked(api, binding)["state"] == "pending"


def test_the_preview_counts_the_resource_claim_against_quota(offer, api):
    offer({"uuid": "x"}, {"uuid": "y"})
    add_team("default", {DRIVER: 0})
    assert not api.post("bindings/?dry_run=true", body(ROLE)).json()["quota"]["fits"]


@pytest.mark.parametrize(("version", "field"), [("v1beta1", "selectors"), ("v1beta2", "exactly")])
def test_an_export_is_in_the_version_that_the_cluster_serves(
    offer, api, remote, tmp_path, version, field
):
    offer({"uuid": "x"}, {"uuid": "y"})
    binding = api.post("bindings/", body(ROLE)).json()
    Cluster.objects.update(kubeconfig=str(remote.kubeconfig(tmp_path)), uid=remote.uid)
    remote.served[f"/apis/resource.k8s.io/{version}"] = {}
    deployment = "/apis/apps/v1/namespaces/default/deployments/drive"
    remote.script(deployment, lambda request: request.answer(workload()))

    _, template = yaml.safe_load_all(api.get(f"bindings/{binding['id']}/patch/").content)

    assert template["apiVersion"] == f"resource.k8s.io/{version}"
    assert field in template["spec"]["spec"]["devices"]["requests"][0]
