import pytest
from django.apps import apps
from django.db.models import F
from msgspec import Raw

from devices.claims.queries.giving_way import GIVES_WAY_FOR
from devices.clusters.services import registry as clusters
from devices.core import leases
from devices.inventory.events import Changed, Heard, Kind, Listed, SourceState
from devices.models import Change, Node, Pod, Problem, ReconcileRequest, Slot, SyncSource
from devices.models.observed import Mirrored
from devices.observe import Observer, outdated
from devices.repairs.services import rounds as reconciler
from tests.support.fleet import GPU, Fleet, event, instance, node, pod, raw


def names(model):
    return sorted(model.objects.values_list("name", flat=True))


def test_absence_means_deletion_only_after_the_last_page(fleet):
    kept = fleet.put(pod("kept"), pod("gone"))

    fleet.apply(Listed(Kind.PODS, [raw(kept)], first=True, last=False, cursor="7"))
    assert names(Pod) == ["gone", "kept"]
    assert fleet.observer.cursors()[Kind.PODS] == ""

    fleet.apply(Listed(Kind.PODS, [raw(pod("new"))], first=False, last=True, cursor="7"))
    assert names(Pod) == ["kept", "new"]
    assert fleet.observer.cursors()[Kind.PODS] == "7"


def test_forbidden_source_keeps_its_objects_and_an_absent_one_has_none(fleet):
    fleet.put(instance("cam-1", ["a"]))
    fleet.apply(Heard(Kind.INSTANCES, SourceState.FORBIDDEN, "needs list"))
    assert names(Slot) == ["cam-1-0"]
    fleet.apply(Heard(Kind.INSTANCES, SourceState.ABSENT))
    assert names(Slot) == []


def test_malformed_object_is_a_problem_until_it_is_fixed(fleet):
    good = fleet.put(pod("train", gpus=1))
    bad = good | {"spec": {"containers": [{"name": "app", "resources": {"limits": {GPU: "x"}}}]}}

    fleet.relist(Kind.PODS, [bad, pod("other"), ["not", "an", "object"]])

    assert Pod.objects.get(name="train").requests == {GPU: 1}
    assert names(Pod) == ["other", "train"]
    assert "'x' is not a quantity" in Problem.objects.get(subject="default/train").message

    fleet.relist(Kind.PODS, [good])
    assert not Problem.objects.exists()


def test_what_the_agent_could_not_read_is_a_problem_too(fleet):
    fleet.add_node("a")
    fleet.reports["a"]["problems"] = [{"source": "cpu_manager_state", "message": "malformed"}]
    fleet.publish("a")

    assert str(Problem.objects.get()) == "a: cpu_manager_state: malformed"


def test_nul_and_huge_numbers_stop_nothing(fleet):
    odd = pod("odd", gpus=10**30, node="a")
    odd["status"]["reason"] = "a\0b \\u0000"
    fleet.put(node("a", resources={GPU: "9E"}), odd)

    assert Pod.objects.get().reason == "a\ufffdb \\u0000"
    assert Node.objects.get().resources.get().free == 0


def test_unchanged_objects_publish_nothing(fleet):
    fleet.add_node("a")
    train = fleet.run(pod("train", gpus=1), "a", devices={GPU: ["gpu-0"]})
    published = Change.objects.count()

    train["metadata"] |= {"resourceVersion": "99", "annotations": {"note": "ignored"}}
    fleet.put(train)
    fleet.publish("a")

    assert Change.objects.count() == published


def test_change_names_only_the_slot_that_changed(fleet):
    fleet.add_node("a")
    fleet.run(pod("train", gpus=1), "a", devices={GPU: ["gpu-0"]})

    topics = Change.objects.latest("id").topics
    assert [t for t in topics if t.startswith("slot:")] == [
        f"slot:{Slot.objects.get(name='gpu-0').pk}"
    ]


def test_former_holder_of_the_lease_cannot_write(fleet):
    assert leases.take(fleet.cluster.pk) is None
    leases.release(fleet.lease)
    assert leases.take(fleet.cluster.pk).epoch == fleet.lease.epoch + 1

    with pytest.raises(leases.LeaseLost):
        fleet.put(pod("late"))
    assert names(Pod) == []


def test_first_sync_ends_only_when_all_is_rebuilt_even_across_a_crash(db, monkeypatch):
    monkeypatch.setattr(outdated, "AT_ONCE", 2)
    cluster = clusters.register("lab")
    lists = dict.fromkeys(Kind, ()) | {
        Kind.NODES: [node(f"n{n}", resources={GPU: 1}) for n in range(5)]
    }
    lease = leases.take(cluster.pk)
    Observer(lease).apply(
        Listed(kind, [raw(each) for each in items], True, True, "1")
        for kind, items in lists.items()
    )
    assert not SyncSource.objects.exclude(listed_at=None).exists()

    successor = Observer(lease)
    successor.apply([])
    successor.apply([])

    assert not SyncSource.objects.filter(listed_at=None).exists()
    assert Node.objects.filter(resources__free=1).count() == 5


def test_undecodable_deletion_still_deletes(fleet):
    uid = fleet.put(pod("train"))["metadata"]["uid"]
    last = Raw(f'{{"metadata": {{"uid": "{uid}"}}, "spec": 7}}'.encode())
    fleet.apply(Changed(Kind.PODS, last, deleted=True, cursor="2"))

    assert names(Pod) == []


def test_ids_survive_a_resync_and_differ_between_clusters(fleet):
    fleet.add_node("a")
    before = list(Slot.objects.values_list("id", "name", "state"))
    for model in Mirrored.__subclasses__():
        for table in [model] if not model._meta.abstract else model.__subclasses__():
            table.objects.all().delete()
    fleet.add_node("a")
    assert list(Slot.objects.values_list("id", "name", "state")) == before

    Fleet("other").add_node("a")
    assert Slot.objects.count() == 2 * len(before)


def test_nothing_that_people_declared_or_that_happened_points_at_an_observed_row():
    pointing = [
        f"{model.__name__}.{field.name}"
        for model in apps.get_models()
        for field in model._meta.concrete_fields
        if field.related_model and issubclass(field.related_model, Mirrored)
        if not issubclass(model, Mirrored)
    ]
    assert pointing == []


def test_while_behind_events_are_stored_first_and_reconcile_requests_wait_a_while(
    fleet, monkeypatch
):
    monkeypatch.setattr(outdated, "BRIEFLY", 2)
    nodes = [node(f"n{n}", resources={GPU: 1}) for n in range(5)]

    fleet.observer.apply([event(each, deleted=False) for each in nodes], behind=True)

    assert (Node.objects.count(), Node.objects.filter(resources__free=1).count()) == (5, 2)
    assert fleet.observer.busy and reconciler.due_clusters() == []
    ReconcileRequest.objects.update(due_at=F("due_at") - GIVES_WAY_FOR)
    assert reconciler.due_clusters() == [fleet.cluster.pk]
    fleet.apply()
    assert Node.objects.filter(resources__free=1).count() == 5


def test_changes_that_are_watched_during_a_list_overrule_its_later_pages(fleet):
    first, changed, deleted, added = (node(name) for name in ("a", "b", "c", "d"))
    fleet.apply(Listed(Kind.NODES, [raw(first)], True, False, "7"))

    fleet.put(changed | {"spec": {"unschedulable": True}}, added)
    fleet.delete(deleted)
    source = fleet.cluster.sources.get(kind=Kind.NODES)
    assert (source.state, source.cursor) == ("listing", "")
    fleet.apply(Listed(Kind.NODES, [raw(changed), raw(deleted)], False, True, "7"))

    assert dict(Node.objects.values_list("name", "unschedulable")) == {"a": 0, "b": 1, "d": 0}
