"""Raising a team's limit for a time."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ReadRoutes
from devices.core.times import time_in
from devices.teams.queries.loans import LOANS, Loan
from devices.teams.services import loans


class LoanBody(serializers.Serializer):
    team = serializers.CharField()
    resource = serializers.CharField(help_text="The name or pattern of one of its limits.")
    amount = serializers.IntegerField()
    since = serializers.CharField(required=False, allow_null=True, help_text="Default: now.")
    until = serializers.CharField(help_text="A date or time.")
    lender = serializers.CharField(
        required=False, allow_null=True, allow_blank=True, help_text="A team to take it from."
    )
    note = serializers.CharField(required=False, allow_blank=True)


class LoanRoutes(ReadRoutes):
    """Extra amounts on teams' limits, each with a start and an end."""

    listing = LOANS

    @extend_schema(request=LoanBody, responses={201: Loan})
    def create(self, request: Request) -> Response:
        """Add a loan. It starts and ends by itself, and evicts nothing."""
        body = self.body(LoanBody)
        given = body | request.query_params.dict()
        body |= {name: time_in(given, name) for name in ("since", "until")}
        return Response(LOANS.get(self.viewer, loans.lend(self.viewer, **body).pk), 201)

    def destroy(self, request: Request, id: str) -> Response:
        """End it now. Repeating it is harmless."""
        loans.end(self.viewer, id)
        return Response(status=204)
