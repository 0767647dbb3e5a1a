"""The sidebar, and the tabs under each of its entries. A new page is a tab here."""

from enum import Enum, auto
from typing import Any, NamedTuple

from devices.access import Viewer
from devices.inventory.events import Kind, SourceState
from devices.models import Binding, DeviceConfiguration, Pool, Role, SyncSource


class Need(Enum):
    """Without it, a page keeps its address but is not offered."""

    ADMINISTRATOR = auto()
    AKRI = auto()
    DEVICES_TO_BIND = auto()

    def is_met(self, viewer: Viewer) -> bool:
        if self is Need.ADMINISTRATOR:
            return viewer.can(Role.ADMINISTRATOR)
        here = viewer.in_clusters()
        installed = SyncSource.objects.filter(
            here, kind=Kind.CONFIGURATIONS, listed_at__isnull=False
        )
        found = installed.exclude(state=SourceState.ABSENT).values("cluster").order_by()
        tables: list[Any] = (
            [DeviceConfiguration] if self is Need.AKRI else [DeviceConfiguration, Pool, Binding]
        )
        others = (model.objects.filter(here).values("cluster").order_by() for model in tables)
        return found.union(*others, all=True).exists()


class Tab(NamedTuple):
    label: str
    path: str  # pages below this path count as part of the entry
    view: str | None = None  # for tabs that share a path
    needs: Need | None = None


class Entry(NamedTuple):
    label: str
    icon: str  # a symbol in static/icons.svg
    tabs: tuple[Tab, ...]

    @property
    def path(self) -> str:
        return self.tabs[0].path


def _entry(icon: str, *tabs: Tab, label: str = "") -> Entry:
    return Entry(label or tabs[0].label, icon, tabs)


SECTIONS: dict[str, list[Entry]] = {
    "": [
        _entry("overview", Tab("Overview", "/"), Tab("Map", "/map/"), Tab("Trends", "/trends/")),
        _entry("clock", Tab("Waiting", "/waiting/")),
        _entry(
            "findings",
            Tab("Findings", "/findings/"),
            Tab("Service", "/findings/service/"),
            Tab("Repairs", "/findings/repairs/"),
        ),
    ],
    "Inventory": [
        _entry("nodes", Tab("Nodes", "/nodes/")),
        _entry(
            "devices",
            Tab("Slot grid", "/devices/", ""),
            Tab("Table", "/devices/", "table"),
            Tab("DRA", "/dra/"),
            Tab("Idle GPUs", "/idle-gpus/"),
            Tab("History", "/history/"),
            label="Devices",
        ),
        _entry(
            "workloads",
            Tab("With devices", "/workloads/", ""),
            Tab("All workloads", "/workloads/", "all"),
            Tab("Pods", "/workloads/", "pods"),
            Tab("Placements", "/claims/"),
            Tab("Bindings", "/bindings/", needs=Need.DEVICES_TO_BIND),
            label="Workloads",
        ),
        _entry("configurations", Tab("Configurations", "/configurations/", needs=Need.AKRI)),
    ],
    "Manage": [
        _entry("simulate", Tab("Simulate", "/simulate/")),
        _entry(
            "quotas",
            Tab("Teams", "/teams/"),
            Tab("Statements", "/statements/"),
            Tab("Device-hours", "/teams/-/hours/"),
            Tab("Rates", "/rates/"),
        ),
        _entry(
            "clusters",
            Tab("Clusters", "/clusters/"),
            Tab("Users", "/users/", needs=Need.ADMINISTRATOR),
            Tab("Audit log", "/audit/"),
        ),
    ],
}
TABS = [(entry, tab) for entries in SECTIONS.values() for entry in entries for tab in entry.tabs]


def place_of(path: str) -> tuple[Entry, Tab]:
    """Any path is below the Overview's, at least."""
    within = (each for each in TABS if path.startswith(each[1].path))
    return max(within, key=lambda each: len(each[1].path))


def is_offered(tab: Tab, viewer: Viewer) -> bool:
    return tab.needs is None or tab.needs.is_met(viewer)
