"""Probes and metrics for a process that serves no pages."""

import argparse
from collections.abc import Iterable
from typing import Any

from a2wsgi import WSGIMiddleware

from controlplane.runtime import web


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--status-bind",
        type=web.address,
        metavar="HOST:PORT",
        help="serve /healthz, /readyz and this process's own /metrics here",
    )


def servers(options: argparse.Namespace) -> list[web.Server]:
    if not options.status_bind:
        return []
    application = WSGIMiddleware(_answer, workers=2)
    return [web.Server(application, web.listen(options.status_bind), ws="none")]


def _answer(environ: Any, start_response: Any) -> Iterable[bytes]:
    from django.core.handlers.wsgi import WSGIRequest
    from django.db import connection
    from django.http import HttpResponseNotFound

    from controlplane.metrics import metrics
    from controlplane.probes import probes

    request = WSGIRequest(environ)
    try:
        if request.path == "/metrics":
            response = metrics(request, of_database=False)
        else:
            response = probes(lambda _: HttpResponseNotFound())(request)
    finally:
        connection.close()
    start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
    return [response.content]
