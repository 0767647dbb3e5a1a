"""History and the audit log."""

from typing import Any

from devices.history.queries.audit import AUDIT
from devices.history.queries.holdings import GAPS, HOLDINGS
from frontend.tables import FilterForm
from frontend.views.base import ListPage

GAPS_SHOWN = 5


class History(ListPage):
    template_name = "history/list.html"
    parts = {"table": "history/_list.html"}
    topics = ["history", "gaps"]
    listing = HOLDINGS
    offered = ("at", "slot", "node", "model", "cpu", "pod")

    def get_context(self) -> dict[str, Any]:
        context = super().get_context()
        if self.request.GET.get("at"):
            same_time = {
                name: self.request.GET.get(name) for name in ("cluster", "node", "at", "tz")
            }
            context["gaps"] = GAPS.page(self.viewer, same_time, limit=GAPS_SHOWN).results
        return context

    def get_form(self) -> FilterForm:
        form = super().get_form()
        form.fields["at"].label, form.fields["cpu"].label = "As of", "CPU"
        return form


class Audit(ListPage):
    template_name = "audit/list.html"
    parts = {"table": "audit/_list.html"}
    topics = ["audit"]
    listing = AUDIT
    offered = ("q", "actor", "action", "since")
