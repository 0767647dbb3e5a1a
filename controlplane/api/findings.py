"""Findings, and what an operator can do about one."""

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ReadRoutes
from devices.core.reading import Reading
from devices.findings import services as findings
from devices.findings.queries import FINDINGS, Finding
from devices.health.services import checks as health
from devices.repairs.queries.listings import REPAIRS, Repair, RepairPreview, preview
from devices.repairs.services import requests as repairs


class Acknowledgement(serializers.Serializer):
    note = serializers.CharField(default="", allow_blank=True)


class RepairRequest(serializers.Serializer):
    reason = serializers.CharField(default="", allow_blank=True)


class RepairRoutes(ReadRoutes):
    """Repairs, newest first."""

    listing = REPAIRS


class FindingRoutes(ReadRoutes):
    """Findings, worst and newest first. Open ones by default."""

    listing = FINDINGS
    dry_runs = ("repair",)

    @extend_schema(request=Acknowledgement, responses=Finding)
    @action(detail=True, methods=["post"])
    def acknowledge(self, request: Request, id: str) -> Response:
        """Mark a finding as taken on. It stays open until its cause goes."""
        findings.acknowledge(self.viewer, id, **self.body(Acknowledgement))
        return Response(FINDINGS.get(self.viewer, id))

    @extend_schema(responses=Finding)
    @acknowledge.mapping.delete
    def unacknowledge(self, request: Request, id: str) -> Response:
        """Take an acknowledgement back."""
        findings.unacknowledge(self.viewer, id)
        return Response(FINDINGS.get(self.viewer, id))

    @extend_schema(request=None, responses=Finding)
    @action(detail=True, methods=["post"], url_path="accept-count")
    def accept_count(self, request: Request, id: str) -> Response:
        """Close a finding about devices that have left, as the node is meant to have fewer."""
        health.accept_count(self.viewer, id)
        return Response(FINDINGS.get(self.viewer, id))

    @extend_schema(request=RepairRequest, responses={200: RepairPreview, 202: Repair})
    @action(detail=True, methods=["post"])
    def repair(self, request: Request, id: str) -> Response:
        """Begin a finding's repair, or say with 409 why not. Poll the `Location` for its end.

        A dry run gives the exact patches instead, and works with writes off too.
        """
        if self.dry_run:
            return Response(preview(FINDINGS.record(Reading(self.viewer), id)))
        repair = repairs.request(self.viewer, id, **self.body(RepairRequest))
        location = reverse("api:repairs-detail", args=[repair.pk])
        return Response(REPAIRS.get(self.viewer, repair.pk), 202, headers={"Location": location})
