"""The sidebar. A new page needs one line here, and one in urls.py."""

from typing import NamedTuple

from devices.models import Role


class Entry(NamedTuple):
    label: str
    path: str  # pages below this path count as part of the entry
    icon: str  # a symbol in static/icons.svg
    role: Role | None = None  # shown only to those who have it everywhere


SECTIONS: dict[str, list[Entry]] = {
    "": [
        Entry("Overview", "/", "overview"),
        Entry("Waiting", "/waiting/", "clock"),
        Entry("Findings", "/findings/", "findings"),
    ],
    "Inventory": [
        Entry("Nodes", "/nodes/", "nodes"),
        Entry("Devices", "/devices/", "devices"),
        Entry("Workloads", "/workloads/", "workloads"),
        Entry("Configurations", "/configurations/", "configurations"),
        Entry("DRA", "/dra/", "devices"),
        Entry("Idle GPUs", "/idle-gpus/", "clock"),
    ],
    "Allocation": [
        Entry("Simulate", "/simulate/", "simulate"),
        Entry("Bindings", "/bindings/", "bindings"),
        Entry("Teams", "/teams/", "quotas"),
        Entry("Claims", "/claims/", "claims"),
    ],
    "Records": [
        Entry("History", "/history/", "history"),
        Entry("Audit log", "/audit/", "audit"),
    ],
    "System": [
        Entry("Clusters", "/clusters/", "clusters"),
        Entry("Users", "/users/", "users", Role.ADMINISTRATOR),
    ],
}
