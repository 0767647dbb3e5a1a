"""Whole jobs, racks and plans, asked through the pages about the demo's GPU cluster."""

import pytest
import yaml

from controlplane import demo
from controlplane.tasks.simulations import read_budgets
from devices.core import leases
from devices.core.jobs import services as jobs
from devices.models import Job, Rejection, Role
from devices.observe import Observer
from tests.support.simulations import finish

from .reading import read, words

RACK = "example.com/rack"


def template(gpus, **spec):
    limits = {"nvidia.com/gpu": gpus} if gpus else {}
    return {"spec": {"containers": [{"name": "main", "resources": {"limits": limits}}]} | spec}


def pytorch(workers, each):
    roles = {"Master": {"template": each}, "Worker": {"replicas": workers, "template": each}}
    spec = {"pytorchReplicaSpecs": roles}
    return yaml.safe_dump({"kind": "PyTorchJob", "metadata": {"name": "train"}, "spec": spec})


def claiming(name):
    return template(0, resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": name}])


@pytest.fixture
def cluster(db, monkeypatch):
    monkeypatch.setattr(jobs, "_send", lambda *_: None)
    cluster = demo.register_demo()[0]
    demo.Play(cluster, Observer(leases.take(cluster.pk))).step()
    return cluster


@pytest.fixture
def submit(cluster):
    """Send the form at an address as it is filled in, with some changes. Gives the result's."""

    def submit(client, url, **changes):
        fields = {}
        for each in read(client, url).select("form.form [name]"):
            chosen = each.select_one("[selected]") or each
            text = each.text if each.name == "textarea" else chosen.get("value", "")
            fields[each["name"]] = text
        response = client.post(url, fields | changes)
        assert response.status_code == 302, response.context["form"].errors
        finish(Job.objects.latest("created_at").pk, read_budgets(cluster))
        return response.headers["Location"]

    return submit


def link(page, text):
    return next(each["href"] for each in page.select("main a") if words(each) == text)


def whole_job(page):
    return [words(each) for each in page.select("#whole-job > *")]


def rows(page, table):
    return [words(row) for row in page.select(f'table[aria-label="{table}"] tbody tr')]


def test_a_job_is_placed_within_a_rack_and_runs_again(submit, admin):
    job = pytorch(3, template(4, nodeSelector={"pool": "h200"}))
    page = read(admin, submit(admin, "/simulate/", pod=job, within=RACK))

    assert whole_job(page) == ["All 4 pods together", "Fit"]
    assert list(map(words, page.select(".stats small"))) == ["Master: 1", "Worker: 3"]
    placed = [row.split()[:2] for row in rows(page, "Placement")]
    assert {node for _, node in placed} == {"h200-3", "h200-4"}
    drawn = page.select('[data-slot][data-state="simulated"]')
    assert len(drawn) == 8 and all("Master" in words(s) or "Worker" in words(s) for s in drawn)
    ruled_out = read(admin, link(page, "Node rules"))
    assert rows(ruled_out, "Nodes") and not any("h200-" in r for r in rows(ruled_out, "Nodes"))

    again = read(admin, submit(admin, link(page, "Edit and run again")))
    assert "4 pods" in words(again) and f"in {RACK}=r2" in words(again)

    too_large = job.replace("replicas: 3", "replicas: 4")
    page = read(admin, submit(admin, "/simulate/", pod=too_large, within=RACK))
    assert whole_job(page) == ["All 5 pods together", "Do not fit"]
    plan = submit(admin, link(page, "Make room for it"), cluster="demo-gpu")
    assert "No plan" in words(read(admin, plan))


def test_claims_are_drawn_kept_and_explained(submit, admin, client_as, cluster):
    url = submit(admin, "/simulate/", pod=yaml.safe_dump(claiming("four-gpus")), cluster="demo-gpu")
    assert "held by research/" in words(read(admin, url))
    theirs = words(read(client_as(Role.VIEWER, cluster=cluster, namespace="default"), url))
    assert "held by a pod in another namespace" in theirs and "research" not in theirs

    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}
    spec = {"spec": {"devices": {"requests": [request]}}}
    own = {"kind": "ResourceClaimTemplate", "metadata": {"name": "one"}, "spec": spec}
    manifest = f"{yaml.safe_dump(own)}---\n{pytorch(1, claiming('one'))}"
    url = submit(admin, "/simulate/", pod=manifest, cluster="demo-gpu")
    for page in (url, submit(admin, link(read(admin, url), "Edit and run again"))):
        assert whole_job(read(admin, page)) == ["All 2 pods together", "Fit"]
        assert read(admin, page).select('[data-slot^="gpu-"][data-state="simulated"]')


def test_a_rack_drains_in_waves(submit, admin, client_as, cluster):
    url = submit(admin, "/simulate/?tab=drain", cluster="demo-gpu", from_selector=f"{RACK}=r1")
    page = read(admin, url)

    assert "3 would find another node" in words(page)
    first, second = rows(page, "Waves")
    assert "h200-1" in first and "vision/Deployment/detect 1 pod, team vision" in first
    assert "h200-2" in second and "serving/Deployment/chat 1 pod, team serving" in second
    assert "kubectl drain h200-2" in page.select("[data-state=done] .code")[-1].text

    theirs = words(read(client_as(Role.VIEWER, cluster=cluster, namespace="vision"), url))
    assert "detect" in theirs and "1 pod in another namespace" in theirs
    assert "chat" not in theirs and "serving" not in theirs


def test_a_refused_pod_and_a_stranded_node_lead_to_plans(submit, admin, client_as, cluster):
    refused = read(
        admin, f"/workloads/demo-gpu/research/{Rejection.objects.get(owner_name='sweep').pod}/"
    )
    url = submit(admin, link(refused, "Make room for it"))
    plan = words(read(admin, url))
    assert "Moving 1 pod makes room for Deployment/sweep on l40s-1" in plan
    assert "run sh plan.sh." in plan and "evict research" in plan
    outsider = client_as(Role.VIEWER, cluster=cluster, namespace="speech")
    assert "sweep" not in words(read(outsider, url, 404))

    url = submit(admin, link(read(admin, "/nodes/demo-gpu/l40s-1/"), "Make room"))
    assert "Moving 1 pod makes room for Pod/example on l40s-1" in words(read(admin, url))
    assert "sh plan.sh FILE" in words(read(admin, url))
    theirs = words(read(outsider, url))
    assert "so they are not shown" in theirs and "research" not in theirs

    cpus = read(admin, "/nodes/demo-gpu/l40-1/").select_one("[data-key=pinned-cpus] a")["href"]
    assert "Moving 1 pod makes room" in words(read(admin, submit(admin, cpus)))


def test_workloads_are_suggested_and_asked_about_by_name(submit, admin, client_as, cluster):
    def suggested(client, text):
        page = read(client, f"/simulate/?suggest=1&workload={text}")
        return [each["value"] for each in page.select("option")]

    assert suggested(admin, "CHAT") == ["serving/Deployment/chat"]
    assert suggested(admin, "")[0] == "platform/Job/burn-in"
    own = suggested(client_as(Role.VIEWER, cluster=cluster, namespace="vision"), "")
    assert own and all(name.startswith("vision/") for name in own)

    page = read(admin, submit(admin, "/simulate/?workload=serving/Deployment/chat"))
    assert "Pod affinity" in words(page.select_one("[data-check=affinity]"))
    again = submit(admin, link(page, "Edit and run again"), replicas=3)
    assert "room for 2 replicas of the 3 wanted" in words(read(admin, again))

    old = submit(admin, "/simulate/?tab=defragment&cluster=demo-gpu&waiting=research/Job/align")
    assert "makes room for Job/align on l40-1" in words(read(admin, old))
