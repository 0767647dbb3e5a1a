"""The pods on a map, each with a colour of its own."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from zlib import crc32

from devices.fleet.queries.node_detail import Tenant
from frontend.cells import HIDDEN_HOLDER
from frontend.links import pod_key
from frontend.numamap.shapes import Occupant

TINTS = 6  # as many as slots.css has
NO_TINT = "tint-none"


def occupants_of(tenants: Sequence[Tenant]) -> list[Occupant]:
    """Tints follow names, so that they rarely change as other pods come and go."""
    uses = [0] * TINTS

    def tint_for(key: str) -> str:
        first = crc32(key.encode())
        tint = min(((first + step) % TINTS for step in range(TINTS)), key=uses.__getitem__)
        uses[tint] += 1
        return f"tint-{tint}"

    keys = [pod_key(tenant.namespace, tenant.pod) for tenant in tenants]
    return [
        _occupant(tenant, key, tint_for(key) if key else NO_TINT)
        for tenant, key in zip(tenants, keys, strict=True)
    ]


def pinned_memory(tenant: Tenant, numa_node: int | None = None) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for grant in tenant.containers:
        for block in grant.memory:
            if numa_node is None or numa_node in block.numa_nodes:
                sizes[block.type] += block.size
    return sizes


def _occupant(tenant: Tenant, key: str, tint: str) -> Occupant:
    devices: defaultdict[str, set[str]] = defaultdict(set)
    for grant in tenant.containers:
        for resource, ids in grant.devices.items():
            devices[resource].update(ids)
    return Occupant(
        key=key,
        name=tenant.pod or HIDDEN_HOLDER,
        namespace=tenant.namespace or "",
        tint=tint,
        misaligned=tenant.misaligned,
        numa_nodes=tenant.numa_nodes,
        containers=[grant.container for grant in tenant.containers if grant.container],
        cpu_ids=sorted({cpu for grant in tenant.containers for cpu in grant.cpu_ids}),
        devices={resource: sorted(ids) for resource, ids in sorted(devices.items())},
        memory=dict(pinned_memory(tenant)),
    )
