import pytest

from devices.core.jobs import services as jobs
from devices.models import Job, Role
from tests.support.fleet import GPU, Fleet, pod
from tests.support.simulations import finish, simulate

OWNED = {"owner": ("Job", "batch")}


def hold(fleet, node, name, *gpus, **more):
    return fleet.run(
        pod(name, gpus=len(gpus), **more), node, devices={GPU: [f"gpu-{n}" for n in gpus]}
    )


def changed(fleet, node, **spec):
    fleet.put(node | {"spec": spec})


def test_fit_judges_every_node_of_every_cluster(api, fleet):
    for name in ("idle", "stranded", "full"):
        fleet.add_node(name)
    hold(fleet, "stranded", "a", 0)
    hold(fleet, "stranded", "b", 2)
    hold(fleet, "full", "c", 0, 1, 2)
    fleet.add_node("thin", {GPU: {"gpu-0": 0, "gpu-1": 1}})
    fleet.add_node("blind", agent=False)
    changed(fleet, fleet.add_node("tainted"), taints=[{"key": "lab", "effect": "NoSchedule"}])
    changed(fleet, fleet.add_node("cordoned"), unschedulable=True)
    Fleet("other").add_node("far")

    result = simulate(api, "fit", pod=pod("new", gpus=2), replicas=9)

    fields = ("verdict", "check", "outlook", "replicas")
    assert {each["node"]: tuple(map(each.get, fields)) for each in result["nodes"]} == {
        "far": ("admitted", "", "", 2),
        "idle": ("admitted", "", "", 2),
        "blind": ("unknown", "", "", None),
        "stranded": ("refused", "kubelet", "not_now", 0),
        "thin": ("refused", "kubelet", "never", 0),
        "full": ("refused", "totals", "not_now", 0),
        "cordoned": ("refused", "constraints", "never", 0),
        "tainted": ("refused", "constraints", "never", 0),
    }
    assert result["summary"] == (
        "2 of 8 nodes would admit Pod/new, with room for at least 4 replicas of the 9 wanted. "
        "The scheduler may choose 2 nodes that would refuse it. 1 node cannot be judged."
    )


def test_fit_honours_selectors_affinity_and_tolerations(api, fleet):
    for name, pool, zone in ("a", "gpu", "east"), ("b", "gpu", "west"), ("c", "cpu", "east"):
        node = fleet.add_node(name, labels={"pool": pool, "zone": zone})
        changed(fleet, node, taints=[{"key": "lab", "value": "1", "effect": "NoSchedule"}])
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["east"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    manifest = pod(
        "new",
        limits={"cpu": "2500m"},
        nodeSelector={"pool": "gpu"},
        affinity={"nodeAffinity": required},
        tolerations=[{"key": "lab", "value": "1"}],
    )

    everywhere = simulate(api, "fit", pod=manifest)
    narrowed = simulate(api, "fit", pod=manifest, node_selector="zone in (west)")

    assert [(n["node"], n["replicas"]) for n in everywhere["nodes"]] == [
        ("a", 6),
        ("b", 0),
        ("c", 0),
    ]
    assert [each["node"] for each in narrowed["nodes"]] == ["b"]


def test_drain_places_each_pod_once_and_names_the_homeless(api, fleet):
    fleet.add_node("old", {GPU: {f"gpu-{n}": n // 4 for n in range(8)}})
    fleet.add_node("spare")
    fleet.add_node("blind", {GPU: {"gpu-0": 0}}, agent=False)
    hold(fleet, "spare", "resident", 0)
    hold(fleet, "old", "big", 0, 1, 2, **OWNED)
    hold(fleet, "old", "pair", 4, 5, **OWNED)
    hold(fleet, "old", "single-1", 3)
    hold(fleet, "old", "single-2", 6, **OWNED)
    fleet.run(pod("logger", owner=("DaemonSet", "logs")), "old")
    slots = api.results("slots/")

    result = simulate(api, "drain", node="old")

    pods = {each["pod"]["name"]: each for each in result["pods"]}
    assert {name: (each["verdict"], each["node"]) for name, each in pods.items()} == {
        "big": ("refused", ""),
        "pair": ("admitted", "spare"),
        "single-1": ("admitted", "spare"),
        "single-2": ("unknown", "blind"),
    }
    assert pods["pair"]["placed"]["devices"] == {GPU: ["gpu-2", "gpu-3"]}
    assert pods["single-1"]["notes"] == ["No controller would create it again."]
    assert "1 node whose kubelet would refuse it" in pods["big"]["summary"]
    assert "leaves 1 DaemonSet" in result["summary"]
    assert api.results("slots/") == slots


def test_policy_lists_the_pods_that_would_be_refused_and_flags_order(api, fleet):
    wide = {GPU: {f"gpu-{n}": n // 3 for n in range(6)}}
    for name in ("a", "b"):
        fleet.add_node(name, wide, topologyManagerPolicy="none")
    hold(fleet, "a", "wide", 0, 1, 2, 3)
    for n in range(3):
        hold(fleet, "b", f"pair-{n}", 2 * n, 2 * n + 1)
    fleet.run(pod("plain"), "b")

    result = simulate(api, "policy", policy="single-numa-node")

    order = ["It depends on the order of arrival."]
    assert [(each["pod"]["name"], each["verdict"], each["notes"]) for each in result["pods"]] == [
        ("wide", "refused", []),
        ("pair-2", "refused", order),
        ("pair-0", "admitted", order),
    ]
    assert result["summary"] == "2 of 5 pods on 2 nodes would be refused."
    assert simulate(api, "policy", settings="topologyManagerPolicy: best-effort\r\n")["pods"] == []


def test_policy_says_when_a_kubelet_would_not_start(api, fleet):
    fleet.add_node("a")
    (node,) = simulate(api, "policy", settings={"memoryManagerPolicy": "Static"})["nodes"]
    assert node["verdict"] == "unknown"
    assert "needs reservedMemory" in node["summary"]


def test_a_link_shows_each_reader_only_what_they_may_see(api, api_as, fleet):
    fleet.add_node("old")
    hold(fleet, "old", "a-secret", 0, namespace="rivals", owner=("Job", "a-secret"))
    hold(fleet, "old", "ours", 1)
    tenant = api_as(Role.VIEWER, fleet.cluster, "default")
    assert "a-secret" in str(simulate(api, "drain", node="old"))
    link = f"simulations/{Job.objects.get().pk}/"

    shared, own = tenant.get(link).json()["result"], simulate(tenant, "drain", node="old")

    assert shared == own
    assert "ours" in str(shared)
    assert "a-secret" not in str(shared) + str(tenant.results("jobs/"))
    assert api_as(Role.ADMINISTRATOR, Fleet("other").cluster).get(link).status_code == 404


def test_a_simulation_reports_progress_and_stops_when_cancelled(api, api_as, fleet, monkeypatch):
    for name in "abcd":
        fleet.add_node(name)
    url = api.post("simulations/", {"kind": "fit", "pod": pod("new")}).json()["url"]
    assert api_as(Role.OPERATOR).post(f"{url}cancel/").status_code == 403
    report, seen = jobs.Run.progress, []

    def progress(run, done, total):
        report(run, done, total)
        seen.append(api.get(url).json()["progress"])
        if done == 2:
            api.post(f"{url}cancel/")

    monkeypatch.setattr(jobs, "REPORT_EVERY", 0)
    monkeypatch.setattr(jobs.Run, "progress", progress)
    finish(Job.objects.get().pk)

    assert seen == [0.25, 0.5]
    assert (api.get(url).json()["state"], api.get(url).json()["result"]) == ("cancelled", None)


def test_a_manifests_secrets_are_not_stored(api, fleet):
    manifest = pod("new")
    manifest["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
    simulate(api, "fit", pod=manifest)
    assert "hunter2" not in str(Job.objects.values().get())


@pytest.mark.parametrize(
    ("question", "field"),
    [
        ({"kind": "guess"}, "kind"),
        ({"kind": "fit"}, "pod"),
        ({"kind": "fit", "pod": "a: [1"}, "pod"),
        ({"kind": "fit", "pod": pod("new"), "cluster": "nowhere"}, "cluster"),
        ({"kind": "fit", "pod": pod("new"), "node_selector": "a b"}, "node_selector"),
        ({"kind": "drain"}, "node"),
        ({"kind": "drain", "node": "gone"}, "node"),
        ({"kind": "policy"}, "settings"),
        ({"kind": "policy", "settings": [1]}, "settings"),
        ({"kind": "policy", "settings": {"topologyPolicy": "none"}}, "settings"),
        ({"kind": "policy", "settings": {"cpuManagerPolicy": "dynamic"}}, "settings"),
        ({"kind": "policy", "settings": {"reservedSystemCPUs": "x"}}, "settings"),
    ],
)
def test_a_bad_question_starts_nothing(api, fleet, question, field):
    response = api.post("simulations/", question)
    assert (response.status_code, list(response.json()["fields"])) == (400, [field])
    assert not Job.objects.exists()
