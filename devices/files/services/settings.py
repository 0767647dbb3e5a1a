"""Clusters' settings, and rates."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from msgspec import UNSET
from msgspec.structs import asdict, replace

from devices import models
from devices.chargeback.services import rates
from devices.clusters.services import admin as cluster_admin
from devices.core.times import read_time
from devices.errors import Invalid
from devices.files.rules.documents import ClusterSettings, Prometheus, Rate
from devices.files.services.sections import Blame, Change, Section, Stored, pruned, stated
from devices.models import Role
from devices.utilisation.services import prometheus

_SWITCHES = ("paused", "allow_writes", "auto_repair")
_ONLY_OFF = "A file cannot turn writes on. Do that on the cluster's Manage page."


class Clusters(Section[ClusterSettings]):
    """An export leaves out the switches for writes, which no file could restore."""

    kind = ClusterSettings
    plural, max_changes = "clusters", 500

    def read(self) -> Iterator[Stored]:
        sources = {
            row.cluster_id: Prometheus(row.url, row.labels, row.ca_certificate)
            for row in models.Prometheus.objects.all()
        }
        for row in models.Cluster.objects.filter(demo=False):
            if self.viewer.can(Role.ADMINISTRATOR, row.pk):
                document = ClusterSettings(row.name, row.paused, prometheus=sources.get(row.pk))
                yield Stored(document, "")

    def name(self, document: ClusterSettings) -> Sequence[str]:
        return [document.name]

    def title(self, document: ClusterSettings) -> str:
        return f"settings of cluster {document.name}"

    def scope(self, document: ClusterSettings) -> tuple[Any, ...]:
        return Role.ADMINISTRATOR, self.cluster(document.name).pk

    def change_for(self, document: ClusterSettings) -> Change[ClusterSettings]:
        row = cluster_admin.managed(self.viewer, self.cluster(document.name).name)
        for switch in ("allow_writes", "auto_repair"):
            if getattr(document, switch) is True and not getattr(row, switch):
                raise Invalid(fields={switch: _ONLY_OFF})
        writes = row.allow_writes and document.allow_writes is not False
        if writes and row.paused and document.paused is False:
            raise Invalid(fields={"paused": f"Resuming it would resume its writes. {_ONLY_OFF}"})
        if source := document.prometheus:
            document = replace(document, prometheus=replace(source, url=source.url.rstrip("/")))
        change = self.change_to(document)
        now = {switch: getattr(row, switch) for switch in _SWITCHES}
        now["prometheus"] = self.stored[change.id].document.prometheus
        given = {
            field: value for field, value in now.items() if getattr(document, field) is not UNSET
        }
        change.before = ClusterSettings(document.name, **given)
        return change

    def review(self, changes: Sequence[Change[ClusterSettings]]) -> None:
        for _, wanted in stated(changes):
            stored = models.Prometheus.objects.filter(cluster__name=wanted.name)
            url = wanted.prometheus.url if wanted.prometheus else ""
            if wanted.prometheus is not UNSET and stored.exclude(credential="").exclude(url=url):
                self.warnings.append(f"The credential for {wanted.name}'s Prometheus is forgotten.")

    def write(self, changes: Sequence[Change[ClusterSettings]], blame: Blame) -> None:
        for change, wanted in stated(changes):
            assert change.before
            differing = {k: v for k, v in asdict(wanted).items() if v != getattr(change.before, k)}
            with blame(change):
                if (source := differing.pop("prometheus", UNSET)) is None:
                    prometheus.disconnect(self.viewer, wanted.name)
                elif source is not UNSET:
                    prometheus.connect(self.viewer, wanted.name, **asdict(source))
                if differing:
                    cluster_admin.update(self.viewer, wanted.name, **differing)


class Rates(Section[Rate]):
    kind = Rate
    plural, max_changes = "rates", rates.MAX_RATES

    def read(self) -> Iterator[Stored]:
        if self.viewer.can(Role.VIEWER):
            for row in models.Rate.objects.order_by("model", "since"):
                yield Stored(Rate(row.model, row.per_hour, as_stated(row.since)), row.pk)

    def name(self, document: Rate) -> Sequence[str]:
        return document.model.lower(), document.since

    def title(self, document: Rate) -> str:
        return f"rate of {document.model} from {document.since}"

    def scope(self, document: Rate) -> tuple[Any, ...]:
        return (Role.ADMINISTRATOR,)

    def change_for(self, document: Rate) -> Change[Rate]:
        price = document.per_hour
        text = price if isinstance(price, str) else f"{Decimal(str(price)).normalize():f}"
        model, per_hour = self._models.cleaned(document.model, text)
        try:
            start = as_stated(read_time(document.since, UTC))
        except ValueError as error:
            raise Invalid(fields={"since": str(error)}) from None
        change = self.change_to(Rate(model, per_hour, start))
        if change.before and Decimal(change.before.per_hour) == Decimal(per_hour):
            change.after = change.before
        return change

    def review(self, changes: Sequence[Change[Rate]]) -> None:
        named = {rate.model for _, rate in stated(changes)}
        self.warnings += filter(None, (self._models.doubt_about(m) for m in sorted(named)))

    def write(self, changes: Sequence[Change[Rate]], blame: Blame) -> None:
        with rates.editing(self.viewer) as editor:
            for change, rate in stated(changes):
                with blame(change):
                    editor.add(rate.model, str(rate.per_hour), datetime.fromisoformat(rate.since))

    def prune(self, changes: Sequence[Change[Rate]], blame: Blame) -> None:
        with rates.editing(self.viewer) as editor:
            for change, _ in pruned(changes):
                with blame(change):
                    editor.delete(self.stored[change.id].identity)

    @cached_property
    def _models(self) -> rates.Models:
        return rates.Models()


def as_stated(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
