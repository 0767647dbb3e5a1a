from controlplane.api.jobs import accepted
from devices.access import viewer_for
from devices.core.jobs import services as jobs
from devices.models import Cluster, Role


def test_a_job_is_polled_to_its_result(api):
    author = viewer_for(api.user)
    job = jobs.submit(author, "sum", {})
    url = accepted(author, job)["Location"]
    assert api.get(url).json()["state"] == "queued"

    jobs.run(job.pk, {"sum": lambda run: {"sum": 3}})

    done = api.get(url).json()
    assert (done["state"], done["result"], done["progress"]) == ("done", {"sum": 3}, 1)
    assert api.post(f"{url}cancel/").json()["state"] == "done"


def test_only_its_author_and_administrators_see_or_cancel_a_job(api_as):
    here, elsewhere = Cluster.objects.create(name="a"), Cluster.objects.create(name="b")
    author = api_as(Role.VIEWER, here)
    job = jobs.submit(viewer_for(author.user), "sum", {}, here)

    for other in (api_as(Role.OPERATOR), api_as(Role.ADMINISTRATOR, elsewhere)):
        assert other.results("jobs/") == []
        assert other.post(f"jobs/{job.pk}/cancel/").status_code == 404
    assert api_as(Role.ADMINISTRATOR, here).get(f"jobs/{job.pk}/").status_code == 200
    assert author.post(f"jobs/{job.pk}/cancel/").json()["state"] == "cancelled"


def test_jobs_page_newest_first(api):
    ids = [jobs.submit(viewer_for(api.user), "sum", {}).pk for _ in range(5)]

    assert [job["id"] for job in api.results("jobs/", limit=2)] == ids[::-1]
