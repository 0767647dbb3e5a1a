"""Background jobs. A result is as its author may see it, so only administrators see others'."""

from datetime import datetime

from django.db.models import Q, QuerySet

from devices import models
from devices.core.filters import ClusterFilters, OneOf, Text
from devices.core.listing import Listing, Row
from devices.core.reading import Reading


class Job(Row, frozen=True):
    """`progress` runs from 0 to 1."""

    id: str
    kind: str
    cluster: str | None
    author: str
    state: models.JobState
    progress: float
    error: str
    created_at: datetime
    finished_at: datetime | None


class JobFilters(ClusterFilters):
    kind = Text("What it does.")
    state = OneOf(models.JobState, "Its state.")


def _visible(reading: Reading) -> QuerySet[models.Job]:
    viewer, jobs = reading.viewer, models.Job.objects.defer("parameters", "result")
    if viewer.can(models.Role.ADMINISTRATOR):
        return jobs
    governed = [pk for pk in reading.cluster_names if viewer.can(models.Role.ADMINISTRATOR, pk)]
    own = Q(Q(cluster=None) | Q(cluster__in=reading.cluster_names), author=viewer.name)
    return jobs.filter(own | Q(cluster__in=governed))


def _describe(reading: Reading, jobs: list[models.Job]) -> list[Job]:
    return [
        Job(
            id=job.pk,
            kind=job.kind,
            cluster=reading.cluster_names[job.cluster_id] if job.cluster_id else None,
            author=job.author,
            state=models.JobState(job.state),
            progress=job.progress,
            error=job.error,
            created_at=job.created_at,
            finished_at=job.finished_at,
        )
        for job in jobs
    ]


JOBS = Listing(
    noun="job",
    row=Job,
    filters=JobFilters,
    order=("-created_at", "id"),
    visible=_visible,
    describe=_describe,
)
