"""Holding quota ahead of the pods that will use it."""

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.views import ReadRoutes
from controlplane.api.teams.teams import Amounts
from devices.teams.queries.charges import RESERVATIONS, Reservation, reservation_row
from devices.teams.services import reservations


class ReservationBody(serializers.Serializer):
    team = serializers.CharField()
    key = serializers.CharField(help_text="A repeat with the same key reserves nothing more.")
    resources = Amounts(help_text="A resource's name to a count.")
    ttl_seconds = serializers.IntegerField(default=reservations.DEFAULT_TTL)


class ReservationRoutes(ReadRoutes):
    """Newest first. A pod names one in `slotboard.dev/reservation` to draw on it."""

    listing = RESERVATIONS

    @extend_schema(request=ReservationBody, responses={201: Reservation, 200: Reservation})
    def create(self, request: Request) -> Response:
        """Hold all of the resources, or none: 409 `quota_exceeded`. A repeated key gives 200."""
        body = self.body(ReservationBody)
        reservation, new = reservations.reserve(self.viewer, body.pop("team"), **body)
        return Response(reservation_row(reservation, timezone.now()), 201 if new else 200)

    def destroy(self, request: Request, id: str) -> Response:
        """Give back what no pod draws on. Repeating it is harmless."""
        reservations.release(self.viewer, id)
        return Response(status=204)
