"""Living through days in a moment."""

from datetime import UTC, datetime

import pytest
from django.utils import timezone

from devices.models import Cluster, SyncSource
from devices.observe import Observer


@pytest.fixture
def go_to(fleet, monkeypatch):
    """`go_to("2026-03-01")` sets the time, as if sync had been current until then."""

    def set_time(text):
        moment = datetime.fromisoformat(text).replace(tzinfo=UTC)
        monkeypatch.setattr(timezone, "now", lambda: moment)
        SyncSource.objects.update(heard_at=moment)
        Cluster.objects.filter(metered_since__gt=moment).update(metered_since=moment)
        fleet.lease.cluster.refresh_from_db()
        fleet.observer = Observer(fleet.lease)
        return moment

    return set_time
