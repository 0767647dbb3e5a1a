"""The base class of pages that update themselves."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.template import Context, Engine
from django.urls import resolve
from django.utils.html import format_html
from django.views import View

from devices.access import Viewer
from devices.errors import Invalid
from frontend.middleware import ViewerRequest


class LivePage(View):
    """A page whose fragments are rendered again whenever one of its topics changes.

    `template_name` shows each fragment with `{{ live.NAME }}`. Everyone with equal permissions
    shares one rendering, so `get_context`, `get_topics` and the fragments are given a request that
    has only a path and a query, and a viewer without a name. Forms in fragments need no
    `{% csrf_token %}`: the browser script adds it.
    """

    template_name: str
    fragments: Mapping[str, str]  # name to template
    topics: Collection[str] = ()
    request: ViewerRequest

    @property
    def viewer(self) -> Viewer:
        return self.request.viewer

    def get_context(self) -> dict[str, Any]:
        """What the templates show, from `viewer`, `kwargs` and `request.GET`. May refuse."""
        return {}

    def get_topics(self) -> Collection[str]:
        """Override this where topics depend on the URL, or on `context`."""
        return self.topics

    def get_page_context(self) -> dict[str, Any]:
        """Additions for `template_name` alone, which is rendered once, for the real request."""
        return {}

    @cached_property
    def context(self) -> dict[str, Any]:
        return {"viewer": self.viewer, **self.get_context()}

    @classmethod
    def at(cls, path: str, query: str, viewer: Viewer) -> "LivePage":
        """The shared page at a URL. Raises Http404 unless that is a live page."""
        if "\0" in path or "%00" in query:
            raise Invalid("The address contains a NUL character.")
        match = resolve(path)
        view_class: type[Any] = getattr(match.func, "view_class", object)
        if not issubclass(view_class, LivePage):
            raise Http404
        request = ViewerRequest()
        request.method, request.path, request.path_info = "GET", path, path
        request.META["QUERY_STRING"], request.GET = query, QueryDict(query)
        request.resolver_match, request.viewer = match, viewer.nameless()
        page: LivePage = view_class(**match.func.view_initkwargs)  # type: ignore[attr-defined]
        page.setup(request, *match.args, **match.kwargs)
        return page

    def render_fragments(self) -> dict[str, str]:
        context = Context({"request": self.request, **self.context})
        context.request = self.request  # type: ignore[attr-defined]  # for {% querystring %}
        templates = Engine.get_default()
        return {
            name: templates.get_template(template).render(context)
            for name, template in self.fragments.items()
        }

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        shared = self.at(request.path_info, request.GET.urlencode(), self.viewer)
        live = {
            name: format_html('<div id="live-{0}" data-live="{0}">{1}</div>', name, html)
            for name, html in shared.render_fragments().items()
        }
        self.context = shared.context | {"viewer": self.viewer, "live": live}
        return render(request, self.template_name, self.context | self.get_page_context())
