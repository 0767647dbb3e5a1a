"""What people say about devices. These rows go by names, and so outlive the devices."""

from functools import cached_property
from typing import Any

import msgspec
from django.db import models

from devices.bindings.rules.intent import Choice, Draft, Intent, Target
from devices.bindings.rules.status import BindingState
from devices.models.clusters import Cluster
from devices.models.ledger import new_id


class Binding(models.Model):
    """One workload's node selector, and the devices that fill its roles."""

    id = models.TextField(primary_key=True, default=new_id)
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="bindings")
    namespace = models.TextField()
    name = models.TextField()
    workload_kind = models.TextField()
    workload_name = models.TextField()
    container = models.TextField()
    node_selector = models.TextField()
    choices = models.JSONField(help_text="Each role's Choice.")
    subjects = models.TextField(help_text="Its devices' ids and Configurations' names, by line.")
    version = models.IntegerField(default=1)
    updated_by = models.TextField()
    updated_at = models.DateTimeField()

    written = models.BooleanField(default=False, help_text="The workload may have our fields.")
    deleting = models.BooleanField(default=False)
    error = models.TextField(default="", help_text="Why the last write failed.")
    error_code = models.TextField(default="")

    state = models.TextField(default=BindingState.PENDING.value)
    message = models.TextField(default="")
    reached = models.BooleanField(default=False, help_text="The template has had this revision.")
    observed = models.JSONField(default=dict, help_text="An Observation.")
    check_at = models.DateTimeField(db_index=True, help_text="When to judge its state again.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["namespace", "name", "cluster"], name="one_binding"),
            models.UniqueConstraint(
                fields=["cluster", "namespace", "workload_kind", "workload_name"],
                name="one_binding_for_a_workload",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def workload(self) -> Target:
        return Target(self.workload_kind, self.workload_name, self.container)

    @cached_property
    def intent(self) -> Intent:
        choices = msgspec.convert(self.choices, tuple[Choice, ...])
        return Intent(self.name, self.workload, self.node_selector, choices)

    @staticmethod
    def columns_of(intent: Intent) -> dict[str, Any]:
        """The columns that store an intent: the reverse of `intent`."""
        subjects = [choice.device_id or choice.name for choice in intent.choices]
        return {
            "name": intent.name,
            "workload_kind": intent.workload.kind,
            "workload_name": intent.workload.name,
            "container": intent.workload.container,
            "node_selector": intent.node_selector,
            "choices": msgspec.to_builtins(intent.choices),
            "subjects": "\n".join(["", *subjects, ""]),
        }

    @property
    def draft(self) -> Draft:
        return self.intent.stated(self.cluster.name, self.namespace)


class DeviceLabel(models.Model):
    """A device's alias and note. A cleared one stays, so that its version keeps rising."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    source = models.TextField()
    key = models.TextField(help_text="The device's.")
    alias = models.TextField()
    note = models.TextField()
    search = models.TextField(help_text="Both, in lower case.")
    version = models.IntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key", "cluster", "source"], name="one_device_label")
        ]

    def __str__(self) -> str:
        return f"{self.key}: {self.alias}"
