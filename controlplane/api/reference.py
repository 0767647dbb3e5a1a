"""The API's description of itself."""

from typing import Any

from django.views.generic import TemplateView
from drf_spectacular import renderers
from drf_spectacular.views import SpectacularAPIView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from devices.errors import NotFound


class Schema(SpectacularAPIView):
    """JSON, or with `?format=yaml`, YAML."""

    content_negotiation_class = DefaultContentNegotiation
    renderer_classes = [
        renderers.OpenApiJsonRenderer2,
        renderers.OpenApiJsonRenderer,
        renderers.OpenApiYamlRenderer2,
        renderers.OpenApiYamlRenderer,
    ]


class Reference(TemplateView):
    template_name = "api/reference.html"


class NoSuchRoute(APIView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        raise NotFound("There is no such route. /api/v1/schema/ describes them all.")
