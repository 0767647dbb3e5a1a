"""Starting a simulation, polling it and cancelling it."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from controlplane.api.admissions import POD_HELP, WORKLOAD_HELP
from controlplane.api.core.views import Routes
from devices.simulations import services as simulations
from devices.simulations.queries.results import Simulation, simulation
from devices.simulations.rules.results import KINDS
from devices.topology.rules import POLICIES, SCOPES


def _text(help_text: str) -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, help_text=help_text)


class SimulationQuestion(serializers.Serializer):
    kind = serializers.ChoiceField(KINDS)
    cluster = _text("By default, every cluster that you see.")
    node = _text("The node to drain; for the other kinds, the only node to look at.")
    node_selector = _text("A label selector for the nodes to look at, or to drain to.")
    pod = serializers.JSONField(required=False, help_text=f"For fit and defragment. {POD_HELP}")
    workload = _text(f"{WORKLOAD_HELP} Without `pod`, a running or waiting one's NAMESPACE/NAME.")
    within = _text("For fit and defragment: a node label, in one of whose values all pods must be.")
    from_selector = _text("For drain, in place of `node`: a label selector for the nodes to empty.")
    waiting = _text("In place of `pod`: a waiting pod's or workload's NAMESPACE/NAME.")
    replicas = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=simulations.MAX_REPLICAS,
        help_text="For fit and defragment.",
    )
    policy = serializers.ChoiceField(POLICIES, required=False, help_text="For policy.")
    scope = serializers.ChoiceField(SCOPES, required=False, help_text="For policy.")
    settings = serializers.JSONField(
        required=False, help_text="For policy: KubeletConfiguration fields, as an object or YAML."
    )


class SimulationRoutes(Routes):
    @extend_schema(request=SimulationQuestion, responses={202: Simulation})
    def create(self, request: Request) -> Response:
        """Start a simulation of any kind. Poll `url` until `finished_at` is set."""
        job = simulations.start(self.viewer, **self.body(SimulationQuestion))
        started, _ = simulation(self.viewer, job.pk)
        return Response(started, 202, headers={"Location": started.url})

    @extend_schema(responses=Simulation)
    def retrieve(self, request: Request, id: str) -> Response:
        """A simulation's progress and, once it is done, its result."""
        return Response(simulation(self.viewer, id)[0])

    @extend_schema(responses=Simulation)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, id: str) -> Response:
        """Stop a simulation. One that has finished stays as it is."""
        simulations.cancel(self.viewer, id)
        return self.retrieve(request, id)
