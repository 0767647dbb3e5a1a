"""History and the audit log."""

from typing import Any

from django.urls import path

from devices.queries.audit import AUDIT
from devices.queries.holdings import GAPS, HOLDINGS
from frontend.tables import page_of
from frontend.views.base import InventoryPage

GAPS_SHOWN = 5


class History(InventoryPage):
    template_name = "history/list.html"
    parts = {"table": "history/_list.html"}
    topics = ["history", "gaps"]

    def get_context(self) -> dict[str, Any]:
        context = super().get_context() | {"page": page_of(self.request, HOLDINGS)}
        if self.request.GET.get("at"):
            same_time = {name: self.request.GET.get(name) for name in ("cluster", "node", "at")}
            context["gaps"] = GAPS.page(self.viewer, same_time, limit=GAPS_SHOWN).results
        return context

    def get_page_context(self) -> dict[str, Any]:
        form = self.filter_bar(HOLDINGS, "at", "slot", "node", "cpu", "pod")
        form.fields["at"].label, form.fields["cpu"].label = "As of (UTC)", "CPU"
        return {"form": form}


class Audit(InventoryPage):
    template_name = "audit/list.html"
    parts = {"table": "audit/_list.html"}
    topics = ["audit"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"page": page_of(self.request, AUDIT)}

    def get_page_context(self) -> dict[str, Any]:
        return {"form": self.filter_bar(AUDIT, "q", "actor", "action", "since")}


urlpatterns = [
    path("history/", History.as_view(), name="history"),
    path("audit/", Audit.as_view(), name="audit"),
]
