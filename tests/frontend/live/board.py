"""A live page whose rows the test sets, with the URLs to reach it."""

from collections import Counter

from django.http import HttpResponse
from django.urls import include, path

from devices.core import feed
from devices.errors import NotFound
from frontend.live import LivePage


class Board:
    def __init__(self):
        self.rows = {"a": "one", "b": "two"}
        self.renderings = Counter()
        self.while_rendering = lambda: None

    def show(self, rows):
        self.rows = rows
        feed.publish(None, ["board"])


class BoardPage(LivePage):
    template_name = "board.html"
    fragments = {"rows": "board_rows.html", "heading": "board_heading.html"}
    topics = ["board"]
    board = None

    def get_context(self):
        self.board.renderings[self.viewer] += 1
        self.board.while_rendering()
        if self.board.rows is None:
            raise NotFound("The board has gone.")
        return {"rows": dict(self.board.rows)}

    def post(self, request):
        return HttpResponse(f"saved {request.POST['note']}")


urlpatterns = [
    path("board/", BoardPage.as_view()),
    path("", include("controlplane.urls")),
]
