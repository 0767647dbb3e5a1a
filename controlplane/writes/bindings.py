"""Brings a workload to what its binding says, or takes the binding out of it."""

from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any

from controlplane import kube
from controlplane.writes import claim_templates
from controlplane.writes.gateway import decode, read, workload_path
from controlplane.writes.guard import writing_to
from devices.bindings.rules.adoption import adopted
from devices.bindings.rules.controller import REPLACED, US, Controller
from devices.bindings.rules.fields import MANAGED, Fields, Json, nest, tree_keys, value_at
from devices.bindings.rules.patch import plan, worded
from devices.bindings.services import outcomes
from devices.bindings.services.validation import patch_for, with_earlier_revision
from devices.core.jobs.services import Run
from devices.errors import Conflict, Refusal, Unavailable
from devices.models import Binding
from devices.text.redaction import redact_text

ATTEMPTS = 8  # A controller rewrites its status several times a second during a rollout.
OWNER_KEYS = ("manager", "operation")


def apply(run: Run) -> dict[str, Any]:
    asked = run.job.parameters
    binding = Binding.objects.filter(pk=asked["binding"]).first()
    if binding is None or binding.deleting or binding.version != asked["version"]:
        raise Conflict("The binding was changed before this could be applied.")
    try:
        with writing_to(binding.cluster_id) as client:
            taken = _converge(client, binding, force=asked["force"])
            # A deletion that ran since we read the binding would have found nothing to remove.
            if not Binding.objects.filter(pk=binding.pk, deleting=False).exists():
                _converge(client, binding, remove=True)
    except (kube.KubeError, Refusal) as error:
        raise outcomes.failed(run.viewer, binding, _as_refusal(error)) from None
    outcomes.applied(run.viewer, binding, taken)
    return {"binding": binding.pk, "taken_over": taken}


def remove(run: Run) -> dict[str, Any]:
    binding_id = run.job.parameters["binding"]
    if binding := Binding.objects.filter(pk=binding_id, deleting=True).first():
        try:
            with writing_to(binding.cluster_id) as client:
                _converge(client, binding, remove=True)
        except (kube.KubeError, Refusal) as error:
            raise outcomes.failed(run.viewer, binding, _as_refusal(error)) from None
        outcomes.removed(run.viewer, binding)
    return {"binding": binding_id}


def _as_refusal(error: kube.KubeError | Refusal) -> Refusal:
    return error if isinstance(error, Refusal) else Unavailable(redact_text(error.message))


def _converge(
    client: kube.Client, binding: Binding, *, force: bool = False, remove: bool = False
) -> str:
    """Returns the fields that it took over from other managers, in words."""
    if not remove:
        claim_templates.create(client, binding)
    taken = _converge_workload(client, binding, force=force, remove=remove)
    # A newer version may have created its templates already, and will prune ours.
    if remove or not Binding.objects.filter(pk=binding.pk, version__gt=binding.version):
        claim_templates.prune(client, binding, everything=remove)
    return taken


def _converge_workload(client: kube.Client, binding: Binding, *, force: bool, remove: bool) -> str:
    path = workload_path(binding.workload_kind, binding.namespace, binding.workload_name)
    for _ in range(ATTEMPTS):
        whole = read(client, path)
        if remove and (whole is None or not _has_our_fields(Controller(whole))):
            return ""
        if whole is None:
            raise Conflict(f"{binding.workload} does not exist.", code="workload_missing")
        # Checked after the read: a newer version's write would then fail our precondition.
        if not remove and Binding.objects.filter(pk=binding.pk, version__gt=binding.version):
            raise Conflict("The binding was changed before this could be applied.")
        live = Controller(whole)
        if remove:  # A patch that was exported since the last write stays with its tool.
            controller, fields = (live if adopted(live).exported else adopted(live)), {}
        else:
            controller = with_earlier_revision(binding.cluster_id, binding.intent, live)
            fields = patch_for(binding.cluster_id, binding.intent, controller)
        try:
            return _write(client, path, live, controller, fields, force)
        except kube.Conflict as error:
            refusal = error
    raise refusal


def _has_our_fields(controller: Controller) -> bool:
    return any(US in owners for owners in controller.owners.values())


def _write(
    client: kube.Client,
    path: str,
    live: Controller,
    controller: Controller,
    fields: Fields,
    force: bool,
) -> str:
    """`controller` is `live`, with the fields that it adopts."""
    steps = plan(controller, fields)
    if steps.conflicts and not force:
        raise Conflict(
            f"Another manager owns what this would change: {worded(steps.conflicts)}.",
            code="field_conflict",
        )
    seen = controller.whole["metadata"]

    def patch(body: Json, style: str, **params: str | bool) -> Json:
        guard: Fields = {("metadata", key): seen[key] for key in ("uid", "resourceVersion")}
        options: Json = {"content_type": f"application/{style}", "params": params}
        return decode(client.request("PATCH", path, nest(guard, body), **options))

    # These two leave the template as it is, so that the pods are replaced only once.
    if (note := controller.at(*REPLACED)) != live.at(*REPLACED):
        seen = patch(nest({REPLACED: note}), "merge-patch+json", fieldManager=US.manager)[
            "metadata"
        ]
    if (managers := controller.at(*MANAGED)) != live.at(*MANAGED):
        seen = patch(nest({MANAGED: managers}), "merge-patch+json")["metadata"]
    # Under their former managers' names, so that these can go on changing them.
    by_manager = attrgetter("manager")
    for manager, values in groupby(sorted(steps.given_back, key=by_manager), by_manager):
        restored = nest({each.path: each.value for each in values})
        seen = patch(restored, "strategic-merge-patch+json", fieldManager=manager)["metadata"]
    taken = steps.borrowed + steps.conflicts
    written = patch(steps.applied, "apply-patch+yaml", fieldManager=US.manager, force=bool(taken))
    _disown_containers(client, path, Controller(written))
    return worded(taken)


def _disown_containers(client: kube.Client, path: str, controller: Controller) -> None:
    """Keep our fields in a container, and give up the container itself.

    An apply makes us a co-owner of it. If its author then renamed it, it would stay without an
    image, and the API server would refuse the author's change.
    """
    for position, entry in enumerate(controller.at(*MANAGED) or ()):
        if not US.wrote(entry):
            continue
        at = f"/metadata/managedFields/{position}"
        steps = [
            {"op": "remove", "path": "/".join([at, "fieldsV1", *keys, own])}
            for keys in map(tree_keys, controller.containers.values())
            for own in (".", "f:name")
            if value_at(entry, ("fieldsV1", *keys, own)) is not None
        ]
        if steps:
            ours = [{"op": "test", "path": f"{at}/{k}", "value": entry[k]} for k in OWNER_KEYS]
            with suppress(kube.Invalid):  # Another apply has just moved the entry.
                client.request(
                    "PATCH", path, ours + steps, content_type="application/json-patch+json"
                )
