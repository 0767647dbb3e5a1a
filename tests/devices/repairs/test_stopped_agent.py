"""A repair is refused as soon as an agent has said that it is leaving."""

from devices.models import Cluster, Finding, NodeReport
from tests.devices.repairs.rig import GRACE, NAME, SLOT_0, live_on
from tests.support.fleet import instance, lease


def test_a_released_lease_refuses_repairs_until_the_agent_is_back(fleet, clock, api):
    Cluster.objects.update(allow_writes=True)
    fleet.add_node("a")
    fleet.put(instance(NAME, ["a"], {SLOT_0: "a"}))
    live_on(fleet, clock, GRACE + 1)
    path = f"findings/{Finding.objects.get(kind='leak').pk}/repair/"

    last = lease("a", NodeReport.objects.get().report_digest)
    last["spec"]["holderIdentity"] = ""
    fleet.put(last)
    refused = api.post(path)
    assert (refused.status_code, refused.json()["code"]) == (409, "no_evidence")

    fleet.publish("a")
    assert api.post(path).status_code == 202
