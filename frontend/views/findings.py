"""Findings of every kind, and their repairs."""

from calendar import FRIDAY
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from devices import models
from devices.access import Viewer
from devices.core.listing import Params
from devices.core.reading import Reading
from devices.errors import Conflict, Forbidden, Invalid
from devices.findings import services as findings
from devices.findings.queries import FINDINGS, severity_counts
from devices.health.services import checks as health
from devices.repairs.queries.listings import REPAIRS, preview
from devices.repairs.services import requests as repairs
from frontend.middleware import ViewerRequest
from frontend.tables import FilterForm
from frontend.views.base import InventoryPage, ListPage

HEADLINES = 5
REPAIRS_SHOWN = 10
PARTS_SHOWN = 20


def headlines(viewer: Viewer, params: Params) -> dict[str, Any]:
    """The context of `findings/_headlines.html`: the worst few, for another page to lead with."""
    worst = FINDINGS.page(viewer, params, limit=HEADLINES)
    counts = severity_counts(viewer, params) if worst.results else {}
    return {"headlines": worst, "finding_counts": counts, "finding_filters": urlencode(params)}


def _periods(now: datetime) -> list[tuple[str, str]]:
    """Each label with its `since`, in the reader's zone. On a Friday, that is the one before."""
    today = now.date()
    friday = today - timedelta(days=(today.weekday() - FRIDAY) % 7 or 7)
    days = {"today": today, "since yesterday": today - timedelta(days=1), "since Friday": friday}
    days["in 30 days"] = today - timedelta(days=30)
    return [(label, day.isoformat()) for label, day in days.items()]


class Findings(ListPage):
    template_name = "findings/list.html"
    parts = {"table": "findings/_list.html"}
    topics = ["findings"]
    listing = FINDINGS
    offered = ("q", "severity", "kind", "team", "since", "acknowledged", "state")

    def get_page_context(self) -> dict[str, Any]:
        return super().get_page_context() | {"periods": _periods(timezone.localtime())}

    def get_form(self) -> FilterForm:
        form = super().get_form()
        in_period = self.request.GET.get("since") or self.request.GET.get("until")
        usual, other = ("all", "open") if in_period else ("open", "all")
        form.fields["state"].widget.choices = [("", usual), ("closed", "closed"), (other, other)]
        return form


class FindingPage(InventoryPage):
    template_name = "findings/finding.html"
    parts = {name: f"findings/_{name}.html" for name in ("heading", "evidence", "repair", "facts")}

    def get_topics(self) -> list[str]:
        finding = self.context["finding"]
        # Whether a repair would be refused depends on the pods and reports of the device's nodes.
        around = (
            [f"device:{finding.device_id}", f"node:{finding.node}"] if finding.repairable else []
        )
        return ["sources", "repairs", f"finding:{finding.id}", *around]

    def get_context(self) -> dict[str, Any]:
        reading = Reading(self.viewer)
        record: models.Finding = FINDINGS.record(reading, self.kwargs["id"])
        (finding,) = FINDINGS.describe(reading, [record])
        parts = {"part_of": finding.id, "state": "all" if finding.closed_at else "open"}
        tried = REPAIRS.page(self.viewer, {"finding": finding.id}, limit=REPAIRS_SHOWN).results
        return super().get_context() | {
            "finding": finding,
            "evidence": finding.evidence,
            "templates": [f"findings/kinds/{finding.kind}.html", "findings/_statements.html"],
            "parts": FINDINGS.page(self.viewer, parts, limit=PARTS_SHOWN),
            "cause": next(
                iter(FINDINGS.among(self.viewer, [record.part_of], {"state": "all"})), None
            ),
            "can_accept": health.can_accept(finding.kind, finding.device_id),
            "repairs": tried,
            "running": any(repair.finished_at is None for repair in tried),
            "may_acknowledge": self.viewer.can(
                models.Role.OPERATOR, record.cluster_id, record.namespace
            ),
            **(self._repair_context(record) if finding.repairable else {}),
        }

    def _repair_context(self, record: models.Finding) -> dict[str, Any]:
        context: dict[str, Any] = {}
        try:
            context["patches"] = preview(record).patches
            repairs.check(self.viewer, record)
        except (Conflict, Forbidden) as refusal:
            # Evidence can come back without a change that would render this page again.
            context["barred"] = refusal.code in ("forbidden", "writes_disabled")
            context["refusal"] = refusal.detail
        return context

    def post(self, request: ViewerRequest, id: str) -> HttpResponse:
        try:
            match request.POST.get("action"):
                case "repair":
                    repairs.request(request.viewer, id, request.POST.get("reason", ""))
                case "acknowledge":
                    findings.acknowledge(request.viewer, id, request.POST.get("note", ""))
                case "accept":
                    health.accept_count(request.viewer, id)
                case "unacknowledge":
                    findings.unacknowledge(request.viewer, id)
                case _:
                    raise Invalid("There is no such action.")
        except Conflict as refusal:
            if request.POST.get("note") or request.POST.get("reason"):
                raise  # The error page keeps what was typed.
            messages.error(request, refusal.detail)
        return redirect("finding", id)


class Repairs(ListPage):
    template_name = "findings/repairs.html"
    parts = {"table": "findings/_repairs.html"}
    topics = ["repairs"]
    listing = REPAIRS
