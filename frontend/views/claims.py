"""The claim ledger."""

from typing import Any

from django.urls import path

from devices.queries.claims import CLAIMS
from frontend.tables import page_of
from frontend.views.base import InventoryPage

COLUMNS = {"pod": "pod", "node": "node", "assumed": "assumed_at"}


class Claims(InventoryPage):
    template_name = "claims/list.html"
    parts = {"table": "claims/_table.html"}
    topics = ["claims"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"page": page_of(self.request, CLAIMS, COLUMNS)}

    def get_page_context(self) -> dict[str, Any]:
        return {"form": self.filter_bar(CLAIMS, "q", "state", "termination_type")}


class ClaimPage(InventoryPage):
    template_name = "claims/claim.html"
    parts = {"life": "claims/_life.html"}
    topics = ["claims"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"claim": CLAIMS.get(self.viewer, self.kwargs["id"])}


urlpatterns = [
    path("claims/", Claims.as_view(), name="claims"),
    path("claims/<slug:id>/", ClaimPage.as_view(), name="claim"),
]
