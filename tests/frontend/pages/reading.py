"""Reading pages as a person would."""

from bs4 import BeautifulSoup

from devices.models import Device

LISTS = [
    "/",
    "/map/",
    "/map/?colour=team",
    "/trends/",
    "/nodes/",
    "/nodes/?sort=-stranded",
    "/devices/",
    "/devices/?view=table",
    "/workloads/",
    "/workloads/?view=all",
    "/workloads/?view=pods",
    "/configurations/",
    "/clusters/",
    "/search/?q=a",
]
EXPORTS = ["/nodes.csv", "/devices.csv", "/workloads.csv?view=pods", "/configurations.csv"]


def every_page():
    """Of the `busy` fleet."""
    return [
        *LISTS,
        *(f"/nodes/lab/gpu-a/{tab}" for tab in ("", "?tab=pods", "?tab=settings")),
        "/nodes/lab/bare/",
        "/workloads/lab/research/train-0/",
        *map(device_page, ("gpu-0", "cam-3fa2c1")),
    ]


def device_page(name):
    return f"/devices/{Device.objects.get(name=name).pk}/"


def read(client, url, status=200):
    response = client.get(url)
    assert response.status_code == status, url
    return BeautifulSoup(response.content, "html.parser")


def words(element):
    return " ".join(element.get_text().split())


def states(page, attribute):
    return {cell[attribute]: cell["data-state"] for cell in page.select(f"[{attribute}]")}


def row_names(page):
    return [words(link) for link in page.select("main tbody th > a")]
