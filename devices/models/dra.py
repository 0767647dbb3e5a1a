"""Dynamic Resource Allocation's objects, and what follows from them."""

from functools import cached_property

import msgspec
from django.db import models

from devices.inventory import dra
from devices.models.observed import Mirrored, Observed


class ResourceSlice(Observed):
    pool = models.TextField(help_text="`driver/name`.")
    shared = models.BooleanField(help_text="Whether nodes' labels decide who reaches its devices.")

    class Meta:
        indexes = [
            models.Index(fields=["pool", "cluster"]),
            models.Index(fields=["cluster", "shared"]),
        ]

    @cached_property
    def parsed(self) -> dra.ResourceSlice:
        return msgspec.json.decode(self.body, type=dra.ResourceSlice)


class DeviceClass(Observed):
    @cached_property
    def parsed(self) -> dra.DeviceClass:
        return msgspec.json.decode(self.body, type=dra.DeviceClass)


class ResourceClaim(Observed):
    namespace = models.TextField()
    state = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["namespace", "name", "id"])]

    @cached_property
    def parsed(self) -> dra.ResourceClaim:
        return msgspec.json.decode(self.body, type=dra.ResourceClaim)


class Allocation(Mirrored):
    """A device in a claim. It outlasts the claim's row, to tell which pool has had it back."""

    claim_id = models.TextField(db_index=True)
    pool = models.TextField()
    device_id = models.TextField(db_index=True)

    class Meta:
        indexes = [models.Index(fields=["pool", "cluster"])]


class Pool(Mirrored):
    """A pool's newest generation. Its counts are of whole devices."""

    key = models.TextField(help_text="`driver/name`.")
    resource = models.TextField(help_text="Its driver.")
    source = models.TextField()
    node = models.TextField(help_text="Empty unless all its devices are on one.")
    generation = models.BigIntegerField()
    slices = models.IntegerField()
    expected_slices = models.BigIntegerField()
    total = models.IntegerField()
    healthy = models.IntegerField()
    held = models.IntegerField()
    reserved = models.IntegerField()
    free = models.IntegerField()
    missing_since = models.DateTimeField(
        db_column="doubted_since", null=True, help_text="When slices or devices went missing."
    )

    class Meta:
        indexes = [models.Index(fields=["key", "id"]), models.Index(fields=["key", "cluster"])]
