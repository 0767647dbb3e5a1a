"""The tables.

Declared rows are edited by people, and ledger rows record what happened. Observed and derived rows
can be rebuilt from the cluster, so the first two kinds never have a foreign key to them.
"""

from devices.models.admissions import Explanation, Rejection
from devices.models.bindings import Binding, DeviceLabel
from devices.models.claims import Claim, ClaimState, Termination, Wait
from devices.models.clusters import (
    Cluster,
    Installation,
    Problem,
    RemovedCluster,
    SyncLease,
    SyncSource,
)
from devices.models.derived import (
    Assignment,
    Attachment,
    Device,
    GpuCount,
    NodeResource,
    NumaNode,
    Sighting,
    Slot,
)
from devices.models.dra import Allocation, DeviceClass, Pool, ResourceClaim, ResourceSlice
from devices.models.feed import Change, FeedHead
from devices.models.files import AppliedObject
from devices.models.health import (
    AlertTarget,
    FormerDevice,
    GpuTelemetry,
    NodeHealth,
    ServiceEvent,
    ServiceRecord,
    ServiceState,
)
from devices.models.history import Coverage, Gap, Holding
from devices.models.hours import Account, Checkpoint, ClosedMonth, DailyHours, Rate, UsageRecord
from devices.models.ledger import AuditEntry, Finding, Job, JobState
from devices.models.observed import (
    AgentLease,
    DeviceConfiguration,
    DeviceInstance,
    Node,
    NodeReport,
    NodeTopology,
    Outdated,
    Pod,
    SchedulingObject,
)
from devices.models.people import (
    Identity,
    Membership,
    Role,
    RoleGrant,
    ServerAddress,
    SignInAttempt,
    SignInLink,
    Token,
)
from devices.models.repairs import ReconcileRequest, Repair
from devices.models.teams import (
    Charge,
    ChargeState,
    Denial,
    Loan,
    Mode,
    NamespaceOwner,
    Reservation,
    Team,
    UsageSample,
)
from devices.models.trends import Rollup
from devices.models.utilisation import GpuUsage, IdleHold, Prometheus
from devices.models.waiting import Diagnosis, WaitCheck, WorkloadWait

__all__ = [
    "Account",
    "AgentLease",
    "AlertTarget",
    "Allocation",
    "AppliedObject",
    "Assignment",
    "Attachment",
    "AuditEntry",
    "Binding",
    "Change",
    "Charge",
    "ChargeState",
    "Checkpoint",
    "Claim",
    "ClaimState",
    "ClosedMonth",
    "Cluster",
    "Coverage",
    "DailyHours",
    "Denial",
    "Device",
    "DeviceClass",
    "DeviceConfiguration",
    "DeviceInstance",
    "DeviceLabel",
    "Diagnosis",
    "Explanation",
    "FeedHead",
    "Finding",
    "FormerDevice",
    "Gap",
    "GpuCount",
    "GpuTelemetry",
    "GpuUsage",
    "Holding",
    "Identity",
    "IdleHold",
    "Installation",
    "Job",
    "JobState",
    "Loan",
    "Membership",
    "Mode",
    "NamespaceOwner",
    "Node",
    "NodeHealth",
    "NodeReport",
    "NodeResource",
    "NodeTopology",
    "NumaNode",
    "Outdated",
    "Pod",
    "Pool",
    "Problem",
    "Prometheus",
    "Rate",
    "ReconcileRequest",
    "Rejection",
    "RemovedCluster",
    "Repair",
    "Reservation",
    "ResourceClaim",
    "ResourceSlice",
    "Role",
    "RoleGrant",
    "Rollup",
    "SchedulingObject",
    "ServerAddress",
    "ServiceEvent",
    "ServiceRecord",
    "ServiceState",
    "Sighting",
    "SignInAttempt",
    "SignInLink",
    "Slot",
    "SyncLease",
    "SyncSource",
    "Team",
    "Termination",
    "Token",
    "UsageRecord",
    "UsageSample",
    "Wait",
    "WaitCheck",
    "WorkloadWait",
]
