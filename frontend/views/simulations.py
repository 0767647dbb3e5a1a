"""Asking for a simulation, and its shareable page."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from msgspec.structs import replace

from devices.core.reading import Reading
from devices.errors import NotFound
from devices.fleet.queries.devices import DEVICES, Device
from devices.fleet.queries.node_detail import node_with_hardware
from devices.fleet.queries.nodes import NODES
from devices.inventory.slots import SlotState
from devices.simulations import services as simulations
from devices.simulations.queries.questions import Question, workloads_like
from devices.simulations.queries.results import (
    Drawing,
    asked,
    drawing,
    recent_simulations,
    simulation,
)
from devices.simulations.rules.results import DEFRAGMENT, DRAIN, FIT, POLICY, Result
from devices.text.wording import portion, size
from devices.topology.rules import POLICIES, SCOPES
from frontend import numamap
from frontend.forms import refusals_on
from frontend.live import LivePage
from frontend.middleware import ViewerRequest
from frontend.tables import paginate

EXAMPLE = """kind: Pod
spec:
  containers:
    - name: app
      resources:
        limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 4}"""


def _yaml(rows: int, placeholder: str) -> forms.Textarea:
    return forms.Textarea({"rows": rows, "placeholder": placeholder, "spellcheck": "false"})


def _choice(label: str, values: tuple[str, ...]) -> forms.ChoiceField:
    choices = [("", "as it is"), *((value, value) for value in values)]
    return forms.ChoiceField(label=label, choices=choices, required=False)


class _Form(forms.Form):
    in_one_cluster = False

    cluster = forms.ChoiceField(required=False)
    node_selector = forms.CharField(
        label="Only these nodes", required=False, help_text="A label selector, such as pool=h100."
    )

    def __init__(self, request: ViewerRequest, initial: dict[str, Any]) -> None:
        super().__init__(request.POST if request.method == "POST" else None, initial=initial)
        names = sorted(Reading(request.viewer).cluster_names.values())
        choices = [("", "any"), *((name, name) for name in names)]
        if self.in_one_cluster and len(names) > 1:
            self.fields["cluster"].help_text = "Needed unless you name a node or workload."
        self.fields["cluster"].choices = choices  # type: ignore[attr-defined]


class FitForm(_Form):
    lede = "Is there room for this workload, and on which nodes?"
    field_order = ["workload", "pod", "replicas", "within"]
    workload = forms.CharField(
        required=False,
        widget=forms.TextInput({"list": "workloads", "autocomplete": "off"}),
        help_text="Type part of the name of one that runs or waits, and choose it. "
        "Or leave this empty and paste a manifest.",
    )
    pod = forms.CharField(
        label="Manifest",
        required=False,
        strip=False,
        widget=_yaml(10, EXAMPLE),
        help_text="YAML or JSON: a Pod, Deployment, Job, PyTorchJob, MPIJob, JobSet, RayCluster, "
        "LeaderWorkerSet or anything else with a pod template, and its claims. All its workloads "
        "are judged together, unless you name one above.",
    )
    replicas = forms.IntegerField(
        required=False,
        min_value=1,
        max_value=simulations.MAX_REPLICAS,
        help_text="By default, the manifest's; or the workload's waiting pods; or, if none waits, "
        "as many again as run.",
    )
    within = forms.CharField(
        label="Keep within one",
        required=False,
        help_text="A node label, such as topology.kubernetes.io/zone. All the pods go to nodes "
        "that have the same value.",
    )
    node = forms.CharField(label="Only this node", required=False)

    def clean_pod(self) -> str:
        manifest: str = self.cleaned_data["pod"]
        return manifest if manifest.strip() else ""


class DrainForm(_Form):
    lede = "Where would these nodes' pods go, and which have nowhere?"
    in_one_cluster = True
    field_order = ["node", "from_selector"]
    node = forms.CharField(label="Node to drain", required=False)
    from_selector = forms.CharField(
        label="Or all nodes with",
        required=False,
        help_text="A label selector, such as topology.kubernetes.io/zone=a.",
    )
    node_selector = forms.CharField(
        label="Move pods only to", required=False, help_text="A label selector, such as pool=h100."
    )


class PolicyForm(_Form):
    lede = "Which of today's pods would a kubelet with other settings refuse?"
    field_order = ["policy", "scope", "settings", "cluster", "node"]
    policy = _choice("Topology policy", POLICIES)
    scope = _choice("Scope", SCOPES)
    settings = forms.CharField(
        label="Other settings",
        required=False,
        strip=False,
        widget=_yaml(5, "cpuManagerPolicy: static\nreservedSystemCPUs: 0-1"),
        help_text="KubeletConfiguration fields. Each replaces the node's own.",
    )
    node = forms.CharField(label="Only this node", required=False)


class DefragmentForm(FitForm):
    lede = "This workload has no room. Which pods would have to move?"
    in_one_cluster = True


FORMS: dict[str, type[_Form]] = {
    FIT: FitForm,
    DRAIN: DrainForm,
    POLICY: PolicyForm,
    DEFRAGMENT: DefragmentForm,
}


def simulate(request: ViewerRequest) -> HttpResponse:
    if "suggest" in request.GET:
        found = workloads_like(
            request.viewer, request.GET.get("cluster", ""), request.GET.get("workload", "")
        )
        return render(request, "simulations/_workloads.html", {"workloads": found})
    kind = tab if (tab := request.GET.get("tab", "")) in FORMS else FIT
    initial: dict[str, Any] = request.GET.dict()
    if (earlier := initial.get("from")) and request.method == "GET":
        initial = asked(request.viewer, earlier)
    initial.setdefault("workload", initial.get("waiting", ""))
    form = FORMS[kind](request, initial)
    if form.is_valid():
        with refusals_on(form):
            job = simulations.start(request.viewer, kind, **form.cleaned_data)
            return redirect("simulation", job.pk)
    context = {"form": form, "recent": recent_simulations(request.viewer)}
    return render(request, "simulations/new.html", context, status=400 if form.errors else 200)


@require_POST
def cancel(request: ViewerRequest, id: str) -> HttpResponse:
    simulations.cancel(request.viewer, id)
    return redirect("simulation", id)


class SimulationPage(LivePage):
    template_name = "simulations/simulation.html"
    fragments = {"result": "simulations/_result.html"}

    def get_topics(self) -> list[str]:
        return [f"job:{self.kwargs['id']}"]

    def get_page_context(self) -> dict[str, Any]:
        return {"asked": asked(self.viewer, self.kwargs["id"])}

    def get_context(self) -> dict[str, Any]:
        shown, question = simulation(self.viewer, self.kwargs["id"])
        context: dict[str, Any] = {
            "simulation": shown,
            "question": question,
            "result": shown.result,
        }
        if shown.result is None:
            return context
        by_node = question.kind == FIT or self.request.GET.get("tab") == "nodes"
        rows: tuple[Any, ...] = shown.result.nodes if by_node else shown.result.pods
        if wanted := self.request.GET.get("verdict"):
            rows = tuple(row for row in rows if row.verdict == wanted)
        if by_node and (check := self.request.GET.get("check")):
            rows = tuple(row for row in rows if row.check == check)
        context |= {
            "page": paginate(self.request, rows),
            "by_node": by_node,
            "pods_wanted": sum(role.count for role in shown.result.roles),
        }
        return context | self._map(question, shown.result, rows)

    def _map(self, question: Question, result: Result, rows: tuple[Any, ...]) -> dict[str, Any]:
        """Of the node that `?on=CLUSTER/NODE` names, or else of the first that is listed."""
        first: tuple[Any, ...] = result.nodes if question.kind == DEFRAGMENT else rows
        if result.fits and question.job.pods > 1 and rows == result.nodes:
            first = result.placements
        places = [
            (row.cluster, row.node) for row in (*first, *result.nodes, *result.pods) if row.node
        ]
        asked = tuple(self.request.GET.get("on", "").split("/"))
        try:
            cluster, name = asked if asked in places else places[0]
            found = NODES.only(self.viewer, {"cluster": cluster, "name": name})
        except (IndexError, NotFound):
            return {}
        node, hardware = node_with_hardware(self.viewer, found.id)
        devices = list(DEVICES.each(self.viewer, {"cluster": cluster, "node": name}))
        drawn = drawing(self.viewer, question, result, cluster, name)
        if drawn.afresh and hardware:
            node = replace(node, tenants=[], numa_nodes=[])
            hardware, devices = replace(hardware, memory=()), list(map(_vacated, devices))
        placements = [
            numamap.Placement(label, "simulated", given.cpu_ids, given.devices)
            for label, given in drawn.placements
        ]
        numa_map = numamap.draw(node, hardware, devices, placements, _shortfalls(drawn))
        return {"node": node, "map": numa_map, "verdict": drawn.verdict}


def _vacated(device: Device) -> Device:
    slots = [
        replace(slot, holders=[], state=SlotState.FREE if slot.healthy else SlotState.UNHEALTHY)
        for slot in device.slots
    ]
    return replace(device, slots=slots)


def _shortfalls(drawn: Drawing) -> dict[int, str]:
    notes: dict[int, list[str]] = {}
    for need in drawn.verdict.needs if drawn.verdict else ():
        for row in need.supply if need.blocking else ():
            note = (
                f"needs {portion(need.resource, need.amount)}; {size(need.resource, row.free)} free"
            )
            if len(row.numa_nodes) == 1:
                notes.setdefault(row.numa_nodes[0], []).append(note)
    return {numa_id: " · ".join(parts) for numa_id, parts in notes.items()}
