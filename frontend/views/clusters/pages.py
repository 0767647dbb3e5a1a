from typing import Any

from django.utils import timezone

from devices.clusters.queries import PROBLEMS
from devices.clusters.services.admin import WARN_BEFORE
from devices.core.reading import Reading
from devices.models import Role
from frontend.tables import page_of, paginate
from frontend.views.base import InventoryPage

SHOWN = 20


class Clusters(InventoryPage):
    template_name = "clusters/list.html"
    parts = {"clusters": "clusters/_clusters.html", "problems": "clusters/_problems.html"}

    def get_context(self) -> dict[str, Any]:
        context = super().get_context()
        names = Reading(self.viewer).cluster_names
        troubled_first = sorted(context["clusters"], key=lambda cluster: not cluster.stale)
        return context | {
            "page": paginate(self.request, troubled_first, SHOWN, "clusters"),
            "problems": page_of(self.request, PROBLEMS),
            "managed": {names[pk] for pk in names if self.viewer.can(Role.ADMINISTRATOR, pk)},
            "administers_all": self.viewer.can(Role.ADMINISTRATOR),
            "expiring_before": timezone.now() + WARN_BEFORE,
        }
