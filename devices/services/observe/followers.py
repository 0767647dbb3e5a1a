"""The ledgers that follow the inventory. Each runs in the transaction of a batch with news.

They run in the order of their locks: nodes, claims, consumers, charges.
"""

from collections.abc import Callable

from devices.services.observe import bindings, charges, claims, holdings, rejections, reviews
from devices.services.observe.batch import Batch

FOLLOWERS: list[Callable[[Batch], None]] = [
    claims.follow,
    holdings.follow,
    reviews.follow,
    charges.follow,
    rejections.follow,
    bindings.follow,
]
