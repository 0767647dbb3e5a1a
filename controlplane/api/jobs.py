"""Polling and cancelling the work that other routes start."""

from typing import Any

import msgspec
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ListRoutes
from devices import models
from devices.access import Viewer
from devices.core.jobs import services as jobs
from devices.core.jobs.queries import JOBS, Job
from devices.core.reading import Reading


class JobDetail(Job, frozen=True):
    """Poll `url` until `finished_at` is set. `result` depends on the `kind`."""

    url: str
    result: Any


def accepted(viewer: Viewer, job: models.Job) -> Response:
    """The answer of a route that has started a job: `responses={202: JobDetail}`."""
    detail = _detail(viewer, job)
    return Response(detail, 202, headers={"Location": detail.url})


def _detail(viewer: Viewer, job: models.Job) -> JobDetail:
    (row,) = JOBS.describe(Reading(viewer), [job])
    url = reverse("api:jobs-detail", args=[job.pk])
    return JobDetail(**msgspec.structs.asdict(row), url=url, result=job.result)


class JobRoutes(ListRoutes):
    """Your jobs, newest first. Administrators see everyone's."""

    listing = JOBS

    @extend_schema(responses=JobDetail)
    def retrieve(self, request: Request, id: str) -> Response:
        """A job's progress and, once it is done, its result."""
        return Response(_detail(self.viewer, JOBS.record(Reading(self.viewer), id)))

    @extend_schema(responses=JobDetail)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, id: str) -> Response:
        """Stop a job. One that has finished stays as it is."""
        job = JOBS.record(Reading(self.viewer), id)
        jobs.cancel(self.viewer, job)
        return Response(_detail(self.viewer, job))
