"""The ledgers that follow the inventory. Each runs in the transaction of a batch with news.

They run in the order of their locks: nodes, claims, consumers, charges.
"""

from collections.abc import Callable

from devices.admissions import follow as rejections
from devices.bindings import follow as bindings
from devices.chargeback import follow as usage
from devices.claims import follow as claims
from devices.core.batch import Batch
from devices.health import follow as health
from devices.history import follow as holdings
from devices.repairs import follow as repairs
from devices.teams import follow as charges

FOLLOWERS: list[Callable[[Batch], None]] = [
    claims.follow,
    holdings.follow,
    repairs.follow,
    health.follow,
    charges.follow,
    usage.follow,
    rejections.follow,
    bindings.follow,
]
