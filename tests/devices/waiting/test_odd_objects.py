"""One odd object stops neither the census nor the explanation of the others."""

import random
import string

import pytest

from devices.errors import Unavailable
from devices.waiting.rules.creation import controller_of
from tests.support.clusters import deployment
from tests.support.fleet import GPU, metadata, pod
from tests.support.waiting import check, queued, queues, warning, why

EXCEEDED = 'pods "web-1" is forbidden: exceeded quota: gpus'


def test_an_unreadable_quantity_in_a_workload(api, fleet):
    odd = queued("odd")
    odd["status"]["resourceRequests"] = [{"resources": {GPU: "1e100"}}]
    fleet.put(*queues(), odd, queued("usual"))
    assert why(api, fleet, "usual")["cause"] == "queued"
    wait = why(api, fleet, "odd")
    assert (wait["outlook"], "'1e100' is not a quantity" in wait["summary"]) == ("unknown", True)


def test_an_unreadable_quantity_in_a_cluster_queue(api, fleet):
    fleet.put(*queues("1e100"), queued("w"))
    wait = why(api, fleet, "w")
    assert wait["outlook"] == "unknown"
    assert "in ClusterQueue gpus, '1e100' is not a quantity" in wait["summary"]


def test_an_event_with_no_time_is_as_old_as_its_creation(api, fleet):
    gone = {"kind": "ReplicaSet", "metadata": metadata("gone", "default")}
    event = warning(gone, "FailedCreate", EXCEEDED, at=None)
    event["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    fleet.put(event, pod("p"))
    check(fleet)
    assert [each["name"] for each in api.results("waiting/")] == ["p"]


def test_names_and_counts_that_postgresql_could_not_store(api, fleet):
    name = "".join(random.Random(0).choices(string.ascii_lowercase, k=9000))
    odd = queued("w", count=2**31 - 1, owner=("Job", f"\0{name}"))
    odd["spec"]["podSets"] *= 2
    fleet.put(*queues(), odd)
    check(fleet), check(fleet)
    (wait,) = api.results("waiting/", state="all")
    assert (wait["name"], wait["pods"]) == (f"\ufffd{name[:252]}", 2**31 - 1)


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": None},
        {"status": {"conditions": ["Failed"]}},
        {"spec": {"template": {"metadata": {"labels": {"a": 1}}}}},
    ],
)
def test_a_malformed_controller_counts_as_unreadable(fields):
    with pytest.raises(Unavailable):
        controller_of("Job", deployment(1) | fields)
