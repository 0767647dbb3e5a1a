"""Teams and their limits, and what they use."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.core.schema import IF_MATCH, PERIOD, page_of
from controlplane.api.core.views import ListRoutes, ReadRoutes, whole_list
from devices.chargeback.queries.hours import HeldGpus, gpus_of_team
from devices.core.reading import Reading
from devices.core.times import period_in
from devices.errors import Invalid
from devices.models import Mode
from devices.teams.queries import usage_history
from devices.teams.queries.charges import CHARGES, NamespaceUsage, by_namespace
from devices.teams.queries.listings import TEAMS, Team
from devices.teams.queries.usage_history import UsageSeries
from devices.teams.services import edits as teams


class Amounts(serializers.DictField):
    child = serializers.IntegerField()

    def to_internal_value(self, data: Any) -> dict[str, int]:
        given = super().to_internal_value(data)
        amounts = {name.strip(): amount for name, amount in given.items()}
        if len(amounts) < len(given):
            raise serializers.ValidationError("A resource is named twice.")
        return amounts


class NamespaceBody(serializers.Serializer):
    cluster = serializers.CharField()
    name = serializers.CharField()


class TeamBody(serializers.Serializer):
    name = serializers.CharField()
    parent = serializers.CharField(  # type: ignore[assignment]
        required=False, allow_null=True, allow_blank=True, help_text="Its organisation's name."
    )
    namespaces = serializers.ListField(child=NamespaceBody(), required=False)
    limits = Amounts(
        required=False, help_text="A resource's name, or a pattern with *, to a count."
    )
    mode = serializers.ChoiceField(Mode.values, required=False, help_text="Default: enforce.")


class TeamRoutes(ReadRoutes):
    """Teams, with their limits and usage."""

    listing = TEAMS
    lookup_field = "name"
    version_field = "version"

    @extend_schema(request=TeamBody, responses={201: Team})
    def create(self, request: Request) -> Response:
        """Add a team. The pods already in its namespaces are counted at once."""
        team = teams.create(self.viewer, teams.Draft(**self._fields()))
        return Response(TEAMS.get(self.viewer, team.name), 201)

    @extend_schema(request=TeamBody, parameters=[IF_MATCH])
    def update(self, request: Request, name: str) -> Response:
        """Replace a team. Lowering a limit below usage evicts nothing."""
        return self._change(name, vars(teams.Draft(**self._fields())))

    @extend_schema(request=TeamBody, parameters=[IF_MATCH])
    def partial_update(self, request: Request, name: str) -> Response:
        """Replace the fields that are given."""
        return self._change(name, self._fields(partial=True))

    @extend_schema(parameters=[IF_MATCH])
    def destroy(self, request: Request, name: str) -> Response:
        """Delete a team with its reservations and grants. Its pods and device-hours stay."""
        TEAMS.record(Reading(self.viewer), name)
        teams.delete(self.viewer, name, self.expected_version())
        return Response(status=204)

    @extend_schema(responses=page_of(NamespaceUsage))
    @action(detail=True)
    def namespaces(self, request: Request, name: str) -> Response:
        """Usage by namespace. `charges/` lists the pods behind it."""
        TEAMS.record(Reading(self.viewer), name)
        return whole_list(by_namespace(self.viewer, name))

    @extend_schema(responses=page_of(UsageSeries), parameters=PERIOD)
    @action(detail=True)
    def history(self, request: Request, name: str) -> Response:
        """Usage over time, as the last value of each five minutes in which it changed."""
        period = period_in(request.query_params)
        return whole_list(usage_history.over_time(self.viewer, name, period))

    @extend_schema(responses=page_of(HeldGpus))
    @action(detail=True)
    def gpus(self, request: Request, name: str) -> Response:
        """The GPUs that it holds with the teams below it, by model."""
        return whole_list(gpus_of_team(self.viewer, name))

    def _fields(self, *, partial: bool = False) -> dict[str, Any]:
        fields = self.body(TeamBody, partial=partial)
        if "namespaces" in fields:  # A partial body may leave out a nested field too.
            places = fields["namespaces"]
            fields["namespaces"] = [(p.get("cluster", ""), p.get("name", "")) for p in places]
        return fields

    def _change(self, name: str, fields: dict[str, Any]) -> Response:
        TEAMS.record(Reading(self.viewer), name)
        if fields.pop("name", name) != name:
            raise Invalid(fields={"name": "A team cannot be renamed."})
        teams.update(self.viewer, name, self.expected_version(), **fields)
        return Response(TEAMS.get(self.viewer, name))


class ChargeRoutes(ListRoutes):
    """What each pod and reservation takes from its team's quota now."""

    listing = CHARGES
