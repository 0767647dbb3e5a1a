import pytest
from bs4 import BeautifulSoup
from django import forms
from django.template import Context, Template
from django.template.loader import render_to_string
from django.test import RequestFactory

from devices.errors import Conflict, Forbidden, Invalid
from devices.models import Cluster
from frontend import tables, wording
from frontend.forms import refusals_on

from .reading import words


class NameForm(forms.Form):
    name = forms.CharField()


def show(source, **context):
    html = Template("{% load ui %}" + source).render(Context(context))
    return BeautifulSoup(html, "html.parser")


def refused(refusal):
    form = NameForm({"name": "left"})
    assert form.is_valid()
    with refusals_on(form):
        raise refusal
    return show("{% fields form %}", form=form)


def test_a_refusal_is_shown_beside_its_field_with_the_input_kept():
    page = refused(Invalid(fields={"name": "It is taken.", "roles": "Give one."}))

    assert words(page.select_one(".field .errorlist")) == "It is taken."
    assert page.select_one("input[aria-invalid]")["value"] == "left"
    assert words(page.select_one("[role=alert]")) == "roles: Give one."
    assert words(refused(Conflict("In use.")).select_one("[role=alert]")) == "In use."


def test_a_missing_role_is_not_a_forms_error():
    with pytest.raises(Forbidden):
        refused(Forbidden("No."))


def test_components_escape_their_arguments():
    page = show(
        "{% page_header text text %}{% endpage_header %}{% card text text %}{% endcard %}"
        "{% empty_state text %}{% endempty_state %}{% badge text %}{% code text %}{% diff text %}",
        text="<i>{0}",
    )

    assert page.get_text().count("<i>{0}") == 8


def test_a_meter_tells_unknown_and_overdrawn_from_empty():
    unknown, empty, over = show("{% meter None 4 %}{% meter 0 0 %}{% meter 6 4 %}").select(".meter")

    assert unknown["aria-label"] == "unknown"
    assert not empty.select("rect")
    assert "over" in over["class"]
    assert over.rect["width"] == "100.0%"


def test_an_api_call_is_quoted_for_the_shell():
    request = RequestFactory().get("/nodes/", {"q": "'; $(x)", "agent": "none", "page": 2})

    command = show('{% api_call "nodes" %}', request=request).code.get_text()

    assert command.startswith(
        "url='http://testserver/api/v1/nodes/?q=%27%3B+%24%28x%29&agent=none'\n"
    )


def test_counting_stops_some_way_ahead_of_the_page(db, monkeypatch):
    monkeypatch.setattr(tables, "COUNT_AHEAD", 5)
    Cluster.objects.bulk_create(Cluster(name=f"c{n}") for n in range(9))

    pages = [
        tables.paginate(RequestFactory().get("/", {"page": n}), Cluster.objects.all(), size=2)
        for n in (1, 3, 5)
    ]

    assert [(page.total, page.exact) for page in pages] == [(5, False), (9, True), (9, True)]


def test_the_server_error_page_needs_no_request_and_no_database():
    assert "Something went wrong" in render_to_string("500.html")


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-2, "just now"), (59, "59 s ago"), (60, "1 min ago"), (90000, "1 d ago"), (-7200, "in 2 h")],
)
def test_relative_times(seconds, text):
    assert wording.relative(seconds) == text
