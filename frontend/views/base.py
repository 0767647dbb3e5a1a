"""What the inventory's pages share."""

from collections.abc import Collection, Mapping
from typing import Any

from django.http import HttpRequest, HttpResponse

from devices.clusters.queries import CLUSTERS
from devices.core.filters import refuse_unknown
from devices.core.listing import Listing, Params
from devices.core.reading import Reading
from devices.errors import Invalid
from devices.fleet.queries.gpus import known_models
from frontend.live import LivePage
from frontend.tables import PAGE_SIZE, FilterForm, filter_bar, offer, page_of, refused_filters

PAGE_PARAMETERS = {"cluster", "page", "sort", "tz", "view"}


class InventoryPage(LivePage):
    """A live page that also tells, in the top bar, which clusters are not current."""

    parts: Mapping[str, str]  # its own fragments

    def setup(self, *args: Any, **kwargs: Any) -> None:
        super().setup(*args, **kwargs)
        self.fragments = {name: f"shell/{name}.html" for name in ("freshness", "progress")}
        self.fragments |= self.parts

    def get_topics(self) -> Collection[str]:
        return ["sources", *(topic.format(**self.kwargs) for topic in self.topics)]

    def get_context(self) -> dict[str, Any]:
        name = self.kwargs.get("cluster") or self.request.GET.get("cluster", "")
        clusters = list(CLUSTERS.each(self.viewer, {"name": name}))
        return {
            "clusters": clusters,
            "several_clusters": len(clusters) > 1,
            "lagging": [cluster for cluster in clusters if cluster.stale or not cluster.synced],
            "filtered": bool(self.request.GET.keys() - PAGE_PARAMETERS),
        }


class FilteredPage(InventoryPage):
    """A live page under a `form` of filters, beside which it shows what is wrong with them."""

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            refuse_unknown(request.GET, {*self.get_filter_names(), *PAGE_PARAMETERS})
            return super().get(request, *args, **kwargs)
        except Invalid as error:
            return refused_filters(request, self.template_name, self.get_form(), error)

    def get_filter_names(self) -> Collection[str]:
        return self.get_form().fields

    def get_page_context(self) -> dict[str, Any]:
        return {"form": self.get_form()}

    def get_form(self) -> FilterForm:
        raise NotImplementedError

    def offer_models(self, form: FilterForm) -> FilterForm:
        if "model" in form.fields:
            offer(form, "model", known_models(Reading(self.viewer)))
        return form


class ListPage(FilteredPage):
    """One numbered `page` of a listing."""

    listing: Listing
    offered: tuple[str, ...] = ()  # the filters that its bar always shows
    size = PAGE_SIZE

    def get_filter_names(self) -> Collection[str]:
        return list(self.listing.filters.base_filters)

    def get_params(self) -> Params:
        return self.request.GET

    def get_context(self) -> dict[str, Any]:
        params = self.get_params()
        page = page_of(self.request, self.listing, params=params, size=self.size)
        return super().get_context() | {"page": page}

    def get_form(self) -> FilterForm:
        form = filter_bar(self.request, self.listing.filters, *self.offered)
        if resource := form.fields.get("resource"):
            resource.widget.attrs |= {"list": "resources", "autocomplete": "off"}
        return self.offer_models(form)
