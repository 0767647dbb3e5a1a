"""Filling in forms without a browser."""

from bs4 import BeautifulSoup

from devices.models import Device


def read(response):
    return BeautifulSoup(response.content, "html.parser")


def values_of(response):
    """What a browser would send."""
    form = read(response).select_one("#editor, main .form")
    typed = form.select("input:not([type=radio]), input[checked], textarea")
    values = {each["name"]: each.get("value", each.text.strip()) for each in typed}
    return values | {each.parent["name"]: each["value"] for each in form.select("[selected]")}


def id_of(name):
    return Device.objects.get(name=name).pk
