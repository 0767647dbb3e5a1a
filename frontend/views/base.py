"""What the inventory's pages share."""

from collections.abc import Collection, Mapping
from typing import Any

from devices.queries.clusters import CLUSTERS
from devices.queries.listing import Listing
from frontend.live import LivePage
from frontend.tables import FilterForm, filter_bar


class InventoryPage(LivePage):
    """A live page that also tells, in the top bar, which clusters are not current."""

    parts: Mapping[str, str]  # its own fragments

    def setup(self, *args: Any, **kwargs: Any) -> None:
        super().setup(*args, **kwargs)
        self.fragments = {"freshness": "shell/freshness.html", **self.parts}

    def get_topics(self) -> Collection[str]:
        return ["sources", *(topic.format(**self.kwargs) for topic in self.topics)]

    def get_context(self) -> dict[str, Any]:
        name = self.kwargs.get("cluster") or self.request.GET.get("cluster", "")
        clusters = list(CLUSTERS.each(self.viewer, {"name": name}))
        return {
            "clusters": clusters,
            "several_clusters": len(clusters) > 1,
            "lagging": [cluster for cluster in clusters if cluster.stale or not cluster.synced],
            "filtered": bool(self.request.GET.keys() - {"cluster", "sort", "view"}),
        }

    def filter_bar(self, listing: Listing, *offered: str) -> FilterForm:
        form = filter_bar(self.request, listing, *offered)
        if resource := form.fields.get("resource"):
            resource.widget.attrs |= {"list": "resources", "autocomplete": "off"}
        return form
