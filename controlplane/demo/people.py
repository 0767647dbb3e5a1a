"""Accounts of scripts and roles of groups, for the Users page. Nobody can sign in as these."""

from contextlib import suppress

from controlplane.demo.site import Scene
from devices.access import SYSTEM
from devices.errors import Conflict
from devices.people.services import grants, users


class People(Scene):
    def declare(self) -> None:
        cluster = self.site.cluster.name
        with suppress(Conflict):  # from an earlier start
            users.create(SYSTEM, "capacity-report")
            grants.create(SYSTEM, user="capacity-report", role="viewer")
            grants.create(SYSTEM, group="gpu-operators", role="operator", cluster=cluster)
