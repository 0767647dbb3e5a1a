"""The web application: Django for HTTP, Channels for websockets."""

import os

from a2wsgi import WSGIMiddleware
from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.wsgi import get_wsgi_application

HTTP_THREADS = 16

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")
# Django's own ASGI handler starts a thread, and so a database connection, for each request.
http = WSGIMiddleware(get_wsgi_application(), workers=HTTP_THREADS)  # type: ignore[arg-type]

application = ProtocolTypeRouter({"http": http, "websocket": URLRouter([])})
