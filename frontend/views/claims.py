"""The claim ledger."""

from typing import Any

from devices.claims.queries.listings import CLAIMS
from frontend.views.base import InventoryPage, ListPage


class Claims(ListPage):
    template_name = "claims/list.html"
    parts = {"table": "claims/_table.html"}
    topics = ["claims"]
    listing = CLAIMS
    offered = ("q", "state", "termination_type")


class ClaimPage(InventoryPage):
    template_name = "claims/claim.html"
    parts = {"life": "claims/_life.html"}
    topics = ["claims"]

    def get_context(self) -> dict[str, Any]:
        return super().get_context() | {"claim": CLAIMS.get(self.viewer, self.kwargs["id"])}
