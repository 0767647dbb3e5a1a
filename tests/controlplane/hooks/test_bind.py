"""Bind, against a real API server. The node's agent and sync are played by the test."""

from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from django.db import connection

from controlplane import kube
from controlplane.hooks import extender
from controlplane.tasks import claims as tasks
from controlplane.writes import placements
from devices.claims.services import assume as assumptions
from devices.errors import Refusal
from devices.inventory.events import Kind
from devices.models import AuditEntry, Claim
from tests.support.claims import claim_of, filtered, hold, parsed, pass_deadlines
from tests.support.fleet import Fleet
from tests.support.scheduling import gpu_pod

pytestmark = pytest.mark.races

SILENCE = kube.Unreachable("It did not answer in time.")


class Stage:
    def __init__(self, cluster, monkeypatch):
        self.cluster, self._monkeypatch = cluster, monkeypatch
        self.namespace = cluster.namespace()
        uid = cluster.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
        self.fleet = Fleet()
        row = self.fleet.cluster
        row.kubeconfig, row.uid, row.allow_writes = str(cluster.kubeconfig), uid, True
        row.save()
        self.fleet.add_node("a")

    def create(self, name="train", gpus=2):
        return self.cluster.create(gpu_pod(name, gpus, namespace=self.namespace))

    def bind(self, pod, node="a"):
        """The protocol's `Error`."""
        of = pod["metadata"]
        asked = {"PodName": of["name"], "PodNamespace": of["namespace"], "PodUID": of["uid"]}
        try:
            return extender.bind(self.fleet.cluster, msgspec.json.encode(asked | {"Node": node}))[
                "Error"
            ]
        except Refusal as refusal:
            return refusal.detail

    def node_of(self, pod):
        return self.cluster.get(pod)["spec"].get("nodeName")

    def intercept(self, method, instead):
        """The next such request becomes `instead(send)`."""
        request, due = kube.Client.request, [method]

        def intercepted(client, *arguments, **options):
            if arguments[0] not in due:
                return request(client, *arguments, **options)
            due.clear()
            return instead(lambda: request(client, *arguments, **options))

        self._monkeypatch.setattr(kube.Client, "request", intercepted)


def unanswered(send):
    raise SILENCE


@pytest.fixture
def stage(db, control_plane, monkeypatch):
    return Stage(control_plane, monkeypatch)


def test_a_binding_is_audited(stage):
    stage.bind(stage.create())

    entry = AuditEntry.objects.get(action="pod.bind")
    assert (entry.subject, entry.after) == (f"{stage.namespace}/train", {"node": "a"})


def test_bind_claims_and_binds_and_may_be_repeated(stage):
    pod = stage.create()
    assert (stage.bind(pod), stage.bind(pod), stage.node_of(pod)) == ("", "", "a")
    assert (claim_of(pod).state, claim_of(pod).numa_nodes) == ("assumed", [0])
    assert "bound to a already" in stage.bind(pod, "b")


@pytest.mark.django_db(transaction=True)
def test_of_many_at_once_only_one_gets_a_numa_nodes_last_devices(stage):
    hold(stage.fleet, "a", 0)
    pods = [stage.create(f"pair-{number}") for number in range(6)]

    def bind(pod):
        try:
            return stage.bind(pod)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(pods)) as threads:
        errors = list(threads.map(bind, pods))

    assert errors.count("") == 1
    assert [bool(stage.node_of(pod)) for pod in pods] == [not error for error in errors]


def test_what_cannot_be_bound_leaves_no_claim(stage):
    pod = stage.create()
    assert '"nowhere" not found' in stage.bind(pod, "nowhere")
    assert "deleted" in stage.bind(pod | {"metadata": pod["metadata"] | {"uid": "another"}})
    stage.fleet.cluster.allow_writes = False
    assert "Writes to lab are off" in stage.bind(pod)
    assert not Claim.objects.exists()
    assert stage.node_of(pod) is None


def test_a_pod_deleted_in_mid_bind_has_failed_to_bind(stage):
    pod = stage.create()
    stage.intercept("POST", lambda send: (stage.cluster.delete(pod), send()))
    assert "not found" in stage.bind(pod)
    assert claim_of(pod).termination_type == "failed_to_bind"


def test_the_schedulers_copy_of_a_pod_spares_a_request_but_binds_no_successor(stage):
    kept, replaced = stage.create("kept", 1), stage.create("replaced", 1)
    for pod in (kept, replaced):
        filtered(stage.fleet, pod, "a")
    stage.cluster.delete(replaced)
    successor = stage.create("replaced", 1)

    assert stage.bind(replaced) and stage.node_of(successor) is None
    assert claim_of(replaced).termination_type == "failed_to_bind"
    stage.intercept("GET", unanswered)
    assert (stage.bind(kept), stage.node_of(kept)) == ("", "a")


def test_a_pod_edited_in_mid_bind_is_bound(stage):
    pod, edit = stage.create(), {"metadata": {"labels": {"edited": "yes"}}}
    stage.intercept("POST", lambda send: (stage.cluster.patch(pod, edit), send()))
    assert (stage.bind(pod), stage.node_of(pod)) == ("", "a")


def test_a_binding_that_timed_out_is_released_and_can_no_longer_land(stage):
    pod, delayed = stage.create(), []
    stage.intercept("POST", lambda send: unanswered(delayed.append(send)))

    assert "in time" in stage.bind(pod)
    assert claim_of(pod).termination_type == "failed_to_bind"
    with pytest.raises(kube.Conflict):
        delayed[0]()
    assert (stage.bind(pod), claim_of(pod).state) == ("", "assumed")


def test_a_binding_whose_answer_was_lost_keeps_its_claim(stage):
    pod = stage.create()
    stage.intercept("POST", lambda send: unanswered(send()))
    assert (stage.bind(pod), claim_of(pod).state) == ("", "assumed")


@pytest.mark.parametrize("back", [True, False])
def test_when_the_server_falls_silent_the_deadline_ends_the_claim(stage, back):
    pod = stage.create()
    stage.intercept("POST", unanswered)
    stage.intercept("PATCH", unanswered)
    assert "in time" in stage.bind(pod)
    assert claim_of(pod).state == "assumed"

    pass_deadlines()
    if not back:
        stage.intercept("GET", unanswered)
    tasks.expire_claims(stage.fleet.cluster.pk)
    assert claim_of(pod).termination_type == "timed_out"


def test_a_crash_between_assume_and_bind_times_out(stage):
    pod = stage.create()
    assumptions.assume(stage.fleet.cluster, parsed(pod), "a")
    pass_deadlines()
    tasks.expire_claims(stage.fleet.cluster.pk)
    assert claim_of(pod).termination_type == "timed_out"


def test_a_pod_recreated_while_the_watch_was_down_is_replaced(stage):
    pod = stage.create()
    stage.bind(pod)
    stage.fleet.put(stage.cluster.get(pod))
    stage.cluster.delete(pod)
    stage.fleet.relist(Kind.PODS, [stage.create()])
    assert claim_of(pod).termination_type == "replaced"


def test_a_waiting_pod_is_touched_when_room_appears(stage):
    holder, _ = hold(stage.fleet, "a", 0), hold(stage.fleet, "a", 2)
    pod = stage.fleet.put(stage.create())
    filtered(stage.fleet, pod, "a")
    tasks.watch_waiting_pods()
    assert "annotations" not in stage.cluster.get(pod)["metadata"]

    stage.fleet.end(holder)
    tasks.watch_waiting_pods()
    assert placements.RETRY_ANNOTATION in stage.cluster.get(pod)["metadata"]["annotations"]
