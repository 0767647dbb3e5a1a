"""Making and editing a binding, and the parts of that page that follow the typing."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views import View

from devices import models
from devices.access import require
from devices.bindings.queries import choices
from devices.bindings.rules.controller import Controller
from devices.bindings.rules.intent import MAX_ROLES, Draft, Target
from devices.bindings.services import edits, workloads
from devices.bindings.services.preview import MOST_NODES, preview
from devices.bindings.services.validation import open_workload
from devices.clusters.queries import CLUSTERS
from devices.core.writes import why_no_writes
from devices.errors import Ambiguous, Conflict, Invalid, PreconditionFailed, Refusal, Unavailable
from frontend.middleware import ViewerRequest
from frontend.views.bindings.fleet import address_of
from frontend.views.bindings.form import BindingForm, Picker, value_of


def pick_workload(request: ViewerRequest) -> HttpResponse:
    clusters = [cluster.name for cluster in CLUSTERS.each(request.viewer)]
    cluster = request.GET.get("cluster") or next(iter(clusters), "")
    namespace = request.GET.get("namespace", "").strip()
    context: dict[str, Any] = {"clusters": clusters, "cluster": cluster, "namespace": namespace}
    try:
        context["found"] = cluster and workloads.bindable(request.viewer, cluster, namespace)
    except Refusal as refusal:
        context["refusal"] = refusal.detail
    return render(request, "bindings/pick.html", context)


class BindingEditor(View):
    """The URL names a binding, or a workload that has none."""

    request: ViewerRequest

    def dispatch(self, request: Any, *args: Any, **path: str) -> Any:
        self.viewer, self.binding = request.viewer, None
        if "id" in path:
            self.binding = edits.editable(self.viewer, path["id"])
            self.start = self.binding.draft
        else:
            target = Target(path["kind"], path["name"])
            self.start = Draft(path["name"], path["cluster"], path["namespace"], target)
        self.cluster = workloads.cluster_named(self.viewer, self.start.cluster)
        require(self.viewer, models.Role.OPERATOR, self.cluster.pk, self.start.namespace)
        bound = self.binding.intent.choices if self.binding else ()
        self.picker = Picker(self.viewer, self.cluster.name, bound)
        return super().dispatch(request)

    def get(self, request: ViewerRequest) -> HttpResponse:
        try:
            _, controller = open_workload(self.viewer, self.start)
        except (Invalid, Unavailable) as refusal:
            if self.binding is None:
                raise
            why = refusal.detail
            if isinstance(refusal, Invalid):
                why = f"{self.start.workload} is gone. Create it again, or delete the binding."
            messages.error(request, f"The binding cannot be edited now. {why}")
            return redirect("binding", self.binding.pk)
        data = self._initial(controller)
        data["opened"] = BindingForm.opened_with(data)
        if data["container"] not in controller.containers:
            lost, data["container"] = data["container"], controller.default_container
            messages.warning(request, f"The container {lost} is gone. Check which one replaces it.")
        for n in range(MAX_ROLES):  # a successor that was offered
            if data.get(f"role-{n}") and data[f"role-{n}"] == request.GET.get("role"):
                data[f"choice-{n}"] = request.GET.get("device", "")
        return self._page(BindingForm(data, list(controller.containers)), controller)

    def post(self, request: ViewerRequest) -> HttpResponse:
        data, action = request.POST.dict(), request.POST.get("action", "preview")
        if action in ("devices", "nodes", "preview-only"):
            return self._part(action, BindingForm(data, []))
        controller = None
        with suppress(Invalid, Unavailable):  # Saving says so, and keeps what was typed.
            _, controller = open_workload(self.viewer, self.start)
        containers = list(controller.containers) if controller else []
        if action == "add":
            unused = next((n for n in range(MAX_ROLES) if f"role-{n}" not in data), 0)
            return self._page(BindingForm({f"role-{unused}": ""} | data, containers), controller)
        form = BindingForm(data, containers)
        if action == "fleet" and form.is_valid():
            return redirect(address_of(self._draft(form)))
        try:
            outcome = self._attempt(form, action)
        except PreconditionFailed as refusal:
            return self._conflict(form, refusal, controller)
        if saved := outcome.get("saved"):
            return self._follow_up(saved, action)
        return self._page(form, controller, **outcome)

    def _conflict(
        self, form: BindingForm, refusal: PreconditionFailed, controller: Controller | None
    ) -> HttpResponse:
        assert self.binding
        self.binding = edits.editable(self.viewer, self.binding.pk)
        self.start = self.binding.draft
        conflict = form.rebase(refusal, self._initial(None))
        form = BindingForm(form.data, list(controller.containers) if controller else [])
        outcome = self._attempt(form, "preview")
        # The preview names the devices, where the form has only their ids.
        changes = outcome["preview"].changes if outcome else ""
        return self._page(form, controller, conflict=replace(conflict, difference=changes))

    def _initial(self, controller: Controller | None) -> dict[str, str]:
        bound = self.binding.intent.choices if self.binding else ()
        declared = controller.declared_roles if controller else []
        chosen = dict.fromkeys(declared, "") | {c.role: value_of(c) for c in bound}
        default = controller.default_container if controller else ""
        data = {
            "name": self.start.name,
            "container": self.start.workload.container or default,
            "node_selector": self.start.node_selector,
            "version": str(self.binding.version) if self.binding else "",
        }
        for n, (role, value) in enumerate(chosen.items() or [("", "")]):
            data |= {f"role-{n}": role, f"choice-{n}": value}
        return data

    def _draft(self, form: BindingForm) -> Draft:
        return form.draft(self.start.cluster, self.start.namespace, self.start.workload)

    def _attempt(self, form: BindingForm, action: str) -> dict[str, Any]:
        """Save or preview. Problems go on the form, except PreconditionFailed."""
        if not form.is_valid():
            return {}
        draft, reason, version = self._draft(form), form.typed["reason"], form.typed["version"]
        try:
            if action not in ("apply", "export"):
                return {"preview": preview(self.viewer, draft, self.binding)}
            if self.binding is None:
                return {"saved": edits.create(self.viewer, draft, reason=reason)}
            saved = edits.update(self.viewer, self.binding, draft, version=version, reason=reason)
        except (Invalid, Ambiguous) as refusal:
            form.blame(refusal)
        except (Conflict, Unavailable) as refusal:
            form.add_error(None, refusal.detail)
        else:
            return {"saved": saved}
        return {}

    def _follow_up(self, binding: models.Binding, action: str) -> HttpResponse:
        if action == "export":
            return redirect(reverse("binding-patch", args=[binding.pk]))
        try:
            edits.apply(self.viewer, binding)
        except Refusal as refusal:
            messages.warning(self.request, f"Saved, but not applied. {refusal.detail}")
        return redirect("binding", binding.pk)

    def _page(self, form: BindingForm, controller: Controller | None, **more: Any) -> HttpResponse:
        no_apply, managed_by = why_no_writes(self.cluster), controller and controller.managed_by
        context = {
            "binding": self.binding,
            "start": self.start,
            "form": form,
            "rows": list(form.rows(self.picker)),
            "declared": controller.declared_roles if controller else [],
            "no_apply": no_apply,
            "managed_by": managed_by,
            "export_first": no_apply or managed_by,
        }
        status = 409 if "conflict" in more else 400 if form.errors else 200
        context |= self._nodes(form) | more
        return render(self.request, "bindings/editor.html", context, status=status)

    def _part(self, part: str, form: BindingForm) -> HttpResponse:
        if part == "nodes":
            return render(self.request, "bindings/_nodes.html", self._nodes(form))
        if part == "devices":
            form.numbers = [n for n in form.numbers if str(n) == self.request.POST.get("row")]
            row = next(form.rows(self.picker), None)
            return render(self.request, "bindings/_options.html", {"row": row})
        context = {"form": form, "alone": True} | self._attempt(form, "preview")
        return render(self.request, "bindings/_preview.html", context)

    def _nodes(self, form: BindingForm) -> dict[str, Any]:
        draft, chosen = self._draft(form), []
        for role, wanted in draft.roles.items():
            with suppress(Invalid, Ambiguous):
                chosen.append(choices.choose(self.cluster, role, wanted))
        try:
            nodes = choices.eligible_nodes(
                self.cluster.pk, draft.node_selector, chosen, MOST_NODES + 1
            )
        except ValueError as error:
            return {"bad_selector": str(error)}
        shown = {"nodes": nodes[:MOST_NODES], "more_nodes": len(nodes) > MOST_NODES}
        return {**shown, "with_devices": bool(chosen), "cluster": self.cluster.name}
