"""Search: its page, the top bar's suggestions, and those of the resource filter."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from msgspec.structs import astuple

from devices.fleet.queries.resource_names import resource_names
from devices.overview.queries.search import SHOWN_OF_EACH, search
from frontend.cells import slot_grid
from frontend.middleware import ViewerRequest


@require_safe
def results(request: ViewerRequest, template: str = "search/page.html") -> HttpResponse:
    found = search(request.viewer, request.GET)
    context = {
        "search_text": request.GET.get("q", "").strip(),
        "found": found,
        "anything": any(astuple(found)),
        "groups": slot_grid(found.devices),
        "limit": SHOWN_OF_EACH,
    }
    return render(request, template, context)


@require_safe
def resources(request: ViewerRequest) -> HttpResponse:
    return render(request, "search/_resources.html", {"names": resource_names(request.viewer)})
