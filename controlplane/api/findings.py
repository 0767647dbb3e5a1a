"""Findings, and what an operator can do about one."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ReadRoutes
from devices.queries.findings import FINDINGS, Finding
from devices.services import findings


class Acknowledgement(serializers.Serializer):
    note = serializers.CharField(default="", allow_blank=True)


class FindingRoutes(ReadRoutes):
    """Findings, worst and newest first. Open ones by default."""

    listing = FINDINGS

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
