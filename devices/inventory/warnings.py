"""The Events that alone say why a pod is not created, or does not start."""

from datetime import datetime, timedelta

from devices.inventory.base import KubeValue
from devices.inventory.objects import Metadata

# A selector cannot list the reasons that we want, so it leaves out the commonest others.
SELECTOR = "type=Warning,reason!=FailedScheduling,reason!=BackOff,reason!=Unhealthy"
NOT_PREPARED = "FailedPrepareDynamicResources"
NOT_STARTED = (NOT_PREPARED, "FailedAttachVolume", "FailedMount", "FailedCreatePodSandBox")
CLAIM_NOT_CREATED = "FailedResourceClaimCreation"
NOT_CREATED = ("FailedCreate", "FailedCreatePod", CLAIM_NOT_CREATED)
QUOTA_WEBHOOK = "quota.slotboard.dev"
DENIALS_LAPSE = timedelta(minutes=20)  # a ReplicaSet backs off for up to 1,000 seconds


class InvolvedObject(KubeValue, frozen=True):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Series(KubeValue, frozen=True):
    last_observed_time: datetime | None = None


class Event(KubeValue, frozen=True):
    metadata: Metadata
    involved_object: InvolvedObject = InvolvedObject()
    reason: str = ""
    message: str = ""
    first_timestamp: datetime | None = None
    last_timestamp: datetime | None = None
    event_time: datetime | None = None
    series: Series | None = None

    @property
    def last_at(self) -> datetime | None:
        repeated = self.series.last_observed_time if self.series else None
        return (
            repeated or self.last_timestamp or self.event_time or self.metadata.creation_timestamp
        )

    @property
    def over_quota(self) -> bool:
        """Other refusals of a pod may quote its environment, so they are never stored."""
        return self.reason in NOT_CREATED and any(
            f"is forbidden: {words}" in self.message for words in ("exceeded quota", "failed quota")
        )
